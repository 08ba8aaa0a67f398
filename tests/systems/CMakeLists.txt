# The tests that every system can build: they need no cmocka. In a cross build, a stage of CI runs them.
add_executable(test_os test_os.c)
clattn_configure_target(test_os)
target_link_libraries(test_os PRIVATE clattn_internal)
if(NOT CMAKE_CROSSCOMPILING)
    add_test(NAME systems.os COMMAND test_os)
endif()
