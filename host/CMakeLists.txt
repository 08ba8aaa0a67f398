# The core with its internal functions in view, for the libraries below, unit tests and developer tools.
file(GLOB sources CONFIGURE_DEPENDS api/*.c args/*.c check/*.c core/*.c families/*.c ops/*.c plan/*.c runtime/*.c)
file(GLOB_RECURSE kernels CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/cl/*.cl")
add_library(clattn_internal OBJECT ${sources} os/${CLATTN_OS}.c)
clattn_configure_target(clattn_internal)
clattn_embed_kernels(clattn_internal ${kernels})
# Quantising must round each step, as ggml and the kernels do. MSVC does so unasked.
target_compile_options(clattn_internal PRIVATE $<$<NOT:$<BOOL:${MSVC}>>:-ffp-contract=off>)
target_compile_definitions(clattn_internal PRIVATE CLATTN_EXPORTING)
target_include_directories(clattn_internal PUBLIC "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}")
target_link_libraries(clattn_internal PUBLIC OpenCL::OpenCL ${CLATTN_SYSTEM_LIBRARIES})

add_library(clattn_shared SHARED $<TARGET_OBJECTS:clattn_internal>)
set_target_properties(clattn_shared PROPERTIES
    EXPORT_NAME clattn VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
add_library(clattn::clattn ALIAS clattn_shared)

if(CLATTN_BUILD_STATIC)
    # An archive ignores visibility. Joining its objects into one lets the internal names become local.
    set(joined "${CMAKE_CURRENT_BINARY_DIR}/clattn${CMAKE_C_OUTPUT_EXTENSION}")
    add_custom_command(OUTPUT "${joined}"
        COMMAND "${CMAKE_LINKER}" -r -o "${joined}" $<TARGET_OBJECTS:clattn_internal>
        COMMAND "$<$<NOT:$<PLATFORM_ID:Darwin>>:${CMAKE_OBJCOPY};--localize-hidden;${joined}>"
        DEPENDS clattn_internal $<TARGET_OBJECTS:clattn_internal>
        COMMAND_EXPAND_LISTS VERBATIM)
    add_library(clattn_static STATIC "${joined}")
    set_target_properties(clattn_static PROPERTIES EXPORT_NAME static LINKER_LANGUAGE C)
    add_library(clattn::static ALIAS clattn_static)
    if(NOT PROJECT_IS_TOP_LEVEL AND NOT CLATTN_INSTALL)
        set_target_properties(clattn_static PROPERTIES EXCLUDE_FROM_ALL ON)
    endif()
endif()

foreach(library IN LISTS CLATTN_LIBRARIES)
    set_target_properties(${library} PROPERTIES OUTPUT_NAME clattn RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}"
        LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}" ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
    target_include_directories(${library} INTERFACE
        "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
    target_link_libraries(${library} PUBLIC OpenCL::OpenCL PRIVATE ${CLATTN_SYSTEM_LIBRARIES})
endforeach()

add_subdirectory(blas)
