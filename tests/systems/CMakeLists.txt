# The tests that every system can build: they need no cmocka. In a cross build, a stage of CI runs them.
add_executable(test_os test_os.c)
clattn_configure_target(test_os)
target_link_libraries(test_os PRIVATE clattn_internal)
if(NOT CMAKE_CROSSCOMPILING)
    add_test(NAME systems.os COMMAND test_os)
endif()

add_library(msvc_words OBJECT EXCLUDE_FROM_ALL msvc_words.c) # for its entry in compile_commands.json
clattn_configure_target(msvc_words)
target_include_directories(msvc_words PRIVATE "${PROJECT_SOURCE_DIR}")
