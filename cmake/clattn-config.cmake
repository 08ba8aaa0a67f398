# find_package(clattn) defines clattn::clattn (shared) and, if they were built, clattn::static and clattn::clblast.
include(CMakeFindDependencyMacro)
find_dependency(OpenCL)
find_dependency(Threads)

include("${CMAKE_CURRENT_LIST_DIR}/clattn-targets.cmake")
