# A project of its own, which takes clattn from an installation.
cmake_minimum_required(VERSION 3.21)
project(engine LANGUAGES C)

find_package(clattn 0.1 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(clblast REQUIRED IMPORTED_TARGET clblast)

add_executable(engine engine.c model.c)
target_link_libraries(engine PRIVATE clattn::clattn PkgConfig::clblast m)
