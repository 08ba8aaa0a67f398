file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(test_kernel ${sources})
configure_test_target(test_kernel)
target_link_libraries(test_kernel PRIVATE harness clattn::clattn)
set_target_properties(test_kernel PROPERTIES RUNTIME_OUTPUT_DIRECTORY "$<1:${PROJECT_BINARY_DIR}/tests>")

# CTest asks the library for its kernels, so a new one is tested without being listed here.
set(script "${CMAKE_CURRENT_BINARY_DIR}/add_kernel_tests.cmake")
configure_file(add_kernel_tests.cmake.in "${script}" @ONLY)
set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES "${script}")
