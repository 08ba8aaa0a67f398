add_library(cli_fixture STATIC fixture.c)
configure_test_target(cli_fixture)
target_link_libraries(cli_fixture PUBLIC clattn_cli_parts PkgConfig::cmocka)
target_compile_definitions(cli_fixture PRIVATE CLATTN_EXECUTABLE="$<TARGET_FILE:clattn_cli>")
add_dependencies(cli_fixture clattn_cli)

foreach(name flags npy outputs mask run storage workload selftest commands)
    add_executable(test_cli_${name} test_${name}.c)
    configure_test_target(test_cli_${name})
    target_link_libraries(test_cli_${name} PRIVATE cli_fixture)
    add_test(NAME cli.${name} COMMAND test_cli_${name})
    set_tests_properties(cli.${name} PROPERTIES
        TIMEOUT ${CLATTN_TEST_TIMEOUT} ENVIRONMENT "${CLATTN_TEST_ENVIRONMENT}")
endforeach()

target_link_options(test_cli_selftest PRIVATE LINKER:--wrap=clattn_forward_host)
