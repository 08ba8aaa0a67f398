find_path(CLBLAST_INCLUDE_DIR clblast_c.h)
find_library(CLBLAST_LIBRARY clblast)
if(NOT CLBLAST_INCLUDE_DIR OR NOT CLBLAST_LIBRARY)
    message(STATUS "CLBlast was not found: the unfused path is left out")
    return()
endif()

# The core exports none of its helpers, so this library has its own copy of those that it needs.
add_library(clattn_clblast SHARED unfused.c
    "$<FILTER:$<TARGET_OBJECTS:clattn_internal>,INCLUDE,/(chain|error|launch|${CLATTN_OS})[.]c[.]o>")
clattn_configure_target(clattn_clblast)
clattn_embed_kernels(clattn_clblast unfused.cl)
target_include_directories(clattn_clblast PRIVATE "${PROJECT_SOURCE_DIR}")
target_include_directories(clattn_clblast SYSTEM PRIVATE "${CLBLAST_INCLUDE_DIR}")
target_link_libraries(clattn_clblast PUBLIC clattn_shared PRIVATE "${CLBLAST_LIBRARY}" ${CLATTN_SYSTEM_LIBRARIES})
target_compile_definitions(clattn_clblast PRIVATE CLATTN_EXPORTING)
set_target_properties(clattn_clblast PROPERTIES
    EXPORT_NAME clblast VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}" RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}"
    INSTALL_RPATH "${CLATTN_ORIGIN}")
add_library(clattn::clblast ALIAS clattn_clblast)
