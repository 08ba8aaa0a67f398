# find_package(clattn) defines clattn::clattn (shared), clattn::static and, if it was built, clattn::clblast.
include(CMakeFindDependencyMacro)
find_dependency(OpenCL)
find_dependency(Threads)

include("${CMAKE_CURRENT_LIST_DIR}/clattn-targets.cmake")
