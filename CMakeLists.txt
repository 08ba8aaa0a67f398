cmake_minimum_required(VERSION 3.21)

file(STRINGS include/clattn/base.h version REGEX "^#define CLATTN_VERSION_")
string(REGEX MATCHALL "[0-9]+" version "${version}")
list(JOIN version . version)
project(clattn VERSION ${version} LANGUAGES C DESCRIPTION "Fused, masked attention on OpenCL devices")

option(CLATTN_BUILD_TOOLS "Build the command line" ${PROJECT_IS_TOP_LEVEL})
option(CLATTN_BUILD_TESTS "Build the tests, which need cmocka" ${PROJECT_IS_TOP_LEVEL})
option(CLATTN_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

find_package(OpenCL REQUIRED)
find_package(Threads REQUIRED)
include(GNUInstallDirs)
include(cmake/targets.cmake)

add_subdirectory(host)
if(CLATTN_BUILD_TOOLS)
    add_subdirectory(tools)
endif()
if(CLATTN_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
