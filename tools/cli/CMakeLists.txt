# All but main, as a library that the tests can link too.
file(GLOB sources CONFIGURE_DEPENDS commands/*.c device/*.c npy/*.c picture/*.c problem/*.c support/*.c)
add_library(clattn_cli_parts STATIC ${sources})
clattn_configure_target(clattn_cli_parts)
clattn_embed_kernels(clattn_cli_parts device/bandwidth.cl device/peak.cl)
target_include_directories(clattn_cli_parts PUBLIC .)
target_link_libraries(clattn_cli_parts PUBLIC clattn::static ${CMAKE_DL_LIBS} m)

if(APPLE)
    set(origin @loader_path)
    set(clblast_backend libclattn_clblast.${PROJECT_VERSION_MAJOR}.dylib)
else()
    set(origin $ORIGIN)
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
    OUTPUT_NAME clattn RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}"
    INSTALL_RPATH "${origin};${origin}/${libraries}" INSTALL_RPATH_USE_LINK_PATH ON
    BUILD_WITH_INSTALL_RPATH ON)
