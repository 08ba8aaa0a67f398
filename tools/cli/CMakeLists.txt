# All but main, as a library that the tests can link too.
file(GLOB sources CONFIGURE_DEPENDS
    commands/*.c device/*.c npy/*.c picture/*.c problem/*.c support/*.c system/${CLATTN_OS}/*.c)
# The library exports none of its helpers, so the command line has its own copy of these.
add_library(clattn_cli_parts STATIC ${sources} "${PROJECT_SOURCE_DIR}/host/os/${CLATTN_OS}.c")
clattn_configure_target(clattn_cli_parts)
clattn_embed_kernels(clattn_cli_parts device/bandwidth.cl device/peak.cl)
target_include_directories(clattn_cli_parts PUBLIC . "${PROJECT_SOURCE_DIR}")
target_link_libraries(clattn_cli_parts PUBLIC $<IF:$<TARGET_EXISTS:clattn_static>,clattn_static,clattn_shared>
    ${CMAKE_DL_LIBS} ${CLATTN_SYSTEM_LIBRARIES} $<$<PLATFORM_ID:Windows>:shell32>)

if(WIN32)
    set(clblast_backend clattn_clblast.dll)
elseif(APPLE)
    set(clblast_backend libclattn_clblast.${PROJECT_VERSION_MAJOR}.dylib)
else()
    set(clblast_backend libclattn_clblast.so.${PROJECT_VERSION_MAJOR})
endif()
target_compile_definitions(clattn_cli_parts PRIVATE CLBLAST_BACKEND_FILE="${clblast_backend}")

add_executable(clattn_cli main.c)
clattn_configure_target(clattn_cli)
target_link_libraries(clattn_cli PRIVATE clattn_cli_parts)

# The run path leads to the CLBlast backend, which is loaded on demand. It is the same before and after
# installing, since CMake would pad a separate one with empty entries, which mean the current folder.
file(RELATIVE_PATH libraries "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
set_target_properties(clattn_cli PROPERTIES
    OUTPUT_NAME clattn PDB_NAME clattn_cli RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}"
    INSTALL_RPATH "${CLATTN_ORIGIN};${CLATTN_ORIGIN}/${libraries}" INSTALL_RPATH_USE_LINK_PATH ON
    BUILD_WITH_INSTALL_RPATH ON)
