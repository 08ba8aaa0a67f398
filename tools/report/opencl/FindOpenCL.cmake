# Takes the place of CMake's module of this name, so that a build needs nothing of OpenCL from the system.
add_library(clattn_opencl_loader STATIC "${CMAKE_CURRENT_LIST_DIR}/loader.c")
set_target_properties(clattn_opencl_loader PROPERTIES C_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
target_include_directories(clattn_opencl_loader PUBLIC "${CMAKE_CURRENT_LIST_DIR}")
target_link_libraries(clattn_opencl_loader PRIVATE ${CMAKE_DL_LIBS} pthread)
add_library(OpenCL::OpenCL ALIAS clattn_opencl_loader)
set(OpenCL_FOUND TRUE)
