# For `cmake -C`: makes find_package(OpenCL) find this folder.
set(CMAKE_MODULE_PATH "${CMAKE_CURRENT_LIST_DIR}" CACHE STRING "")
