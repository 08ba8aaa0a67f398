# For build.py. It reaches into the library, so it is not installed.
add_executable(clattn-recipe recipe.c names.c print.c)
clattn_configure_target(clattn-recipe)
target_link_libraries(clattn-recipe PRIVATE clattn_internal)
set_target_properties(clattn-recipe PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

# For roofline.py. It wraps some of the library's own functions.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    add_executable(clattn-rehearse rehearse.c names.c print.c)
    clattn_configure_target(clattn-rehearse)
    target_link_libraries(clattn-rehearse PRIVATE clattn_internal)
    target_link_options(clattn-rehearse PRIVATE LINKER:--wrap=load_kernel,--wrap=launch_kernel,--wrap=submit_from_host)
    set_target_properties(clattn-rehearse PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
endif()

# For simulator.py: the command line, compiling a source of the caller's choice. It wraps the static library's calls.
if(CLATTN_BUILD_STATIC AND NOT APPLE)
    add_executable(clattn-substitute ../cli/main.c substitute.c)
    clattn_configure_target(clattn-substitute)
    target_link_libraries(clattn-substitute PRIVATE clattn_internal clattn_cli_parts)
    target_link_options(clattn-substitute PRIVATE
        LINKER:--wrap=clCreateProgramWithSource,--wrap=clReleaseMemObject,--wrap=clEnqueueWriteBuffer
        LINKER:--wrap=check_attention)
    set_target_properties(clattn-substitute PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
endif()
