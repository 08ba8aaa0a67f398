add_library(cli_fixture STATIC fixture.c)
configure_test_target(cli_fixture)
target_link_libraries(cli_fixture PUBLIC clattn_cli_parts PkgConfig::cmocka)
target_compile_definitions(cli_fixture PRIVATE CLATTN_EXECUTABLE="$<TARGET_FILE:clattn_cli>")
add_dependencies(cli_fixture clattn_cli)

foreach(name flags npy outputs mask run storage training limits workload addressing selftest commands driver)
    add_executable(test_cli_${name} test_${name}.c)
    configure_test_target(test_cli_${name})
    target_link_libraries(test_cli_${name} PRIVATE cli_fixture)
    add_test(NAME cli.${name} COMMAND test_cli_${name})
    set_tests_properties(cli.${name} PROPERTIES
        TIMEOUT ${CLATTN_TEST_TIMEOUT} ENVIRONMENT "${CLATTN_TEST_ENVIRONMENT}")
endforeach()
set_tests_properties(cli.commands cli.selftest PROPERTIES LABELS slow)

add_library(library_view OBJECT library_view.c)
configure_test_target(library_view)
target_link_libraries(library_view PRIVATE clattn_internal PkgConfig::cmocka)
target_link_libraries(test_cli_addressing PRIVATE library_view clattn_internal)

target_link_options(test_cli_selftest PRIVATE LINKER:--wrap=clattn_forward_host,--wrap=clattn_backward_host)

add_executable(clattn_in_locale adopt_locale.c "${PROJECT_SOURCE_DIR}/tools/cli/main.c")
configure_test_target(clattn_in_locale)
target_link_libraries(clattn_in_locale PRIVATE clattn_cli_parts)
target_compile_definitions(test_cli_limits PRIVATE CLATTN_IN_LOCALE="$<TARGET_FILE:clattn_in_locale>")
add_dependencies(test_cli_limits clattn_in_locale)

add_executable(clattn_on_odd_driver odd_driver.c "${PROJECT_SOURCE_DIR}/tools/cli/main.c")
configure_test_target(clattn_on_odd_driver)
target_link_libraries(clattn_on_odd_driver PRIVATE clattn_cli_parts)
foreach(function clEnqueueNDRangeKernel clEnqueueWriteBuffer clGetDeviceInfo clGetKernelWorkGroupInfo
        clFinish clGetEventInfo clattn_forward clattn_backward clattn_summarise)
    target_link_options(clattn_on_odd_driver PRIVATE LINKER:--wrap=${function})
endforeach()
target_compile_definitions(test_cli_driver PRIVATE CLATTN_ON_ODD_DRIVER="$<TARGET_FILE:clattn_on_odd_driver>")
add_dependencies(test_cli_driver clattn_on_odd_driver)
