# What all of the project's targets share.

# CLATTN_OS picks the files that call the operating system. CLATTN_ORIGIN starts a run path at a file's own folder.
if(WIN32)
    set(CLATTN_OS windows)
    set(CLATTN_SYSTEM_LIBRARIES "")
    # strdup and its kind are wanted under their usual names, and mingw's printf must know C99.
    set(CLATTN_SYSTEM_DEFINITIONS _CRT_NONSTDC_NO_WARNINGS _CRT_SECURE_NO_WARNINGS __USE_MINGW_ANSI_STDIO=1)
    set(CMAKE_SHARED_LIBRARY_PREFIX "")
    set(CMAKE_SHARED_MODULE_PREFIX "")
else()
    find_package(Threads REQUIRED)
    set(CLATTN_OS posix)
    set(CLATTN_SYSTEM_LIBRARIES Threads::Threads m)
    set(CLATTN_SYSTEM_DEFINITIONS _XOPEN_SOURCE=700)
    set(CLATTN_ORIGIN $ORIGIN)
endif()
if(APPLE)
    # _XOPEN_SOURCE alone hides flock there.
    list(APPEND CLATTN_SYSTEM_DEFINITIONS _DARWIN_C_SOURCE CL_SILENCE_DEPRECATION)
    set(CLATTN_ORIGIN @loader_path)
endif()

# The language, warnings and visibility of the project's own code.
function(clattn_configure_target target)
    set_target_properties(${target} PROPERTIES
        C_STANDARD 11 C_STANDARD_REQUIRED ON C_EXTENSIONS OFF
        C_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
    target_compile_definitions(${target} PRIVATE ${CLATTN_SYSTEM_DEFINITIONS})
    if(MSVC)
        target_compile_options(${target} PRIVATE /W3 /utf-8 $<$<BOOL:${CLATTN_WERROR}>:/WX>)
    else()
        target_compile_options(${target} PRIVATE
            -Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2
            $<$<BOOL:${CLATTN_WERROR}>:-Werror>)
    endif()
endfunction()

# Embeds each OpenCL file, such as gpu/tiled.cl, in the target as the string `gpu_tiled_source`.
function(clattn_embed_kernels target)
    file(GLOB_RECURSE headers CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/cl/*.h")
    set(script "${PROJECT_SOURCE_DIR}/cmake/embed_source.cmake")
    foreach(kernel IN LISTS ARGN)
        get_filename_component(input "${kernel}" ABSOLUTE)
        string(REGEX REPLACE ".*/([^/]+)/([^/]+)[.]cl$" "\\1_\\2" name "${input}")
        set(output "${CMAKE_CURRENT_BINARY_DIR}/embedded/${name}_source.c")
        add_custom_command(OUTPUT "${output}"
            COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" "-DINPUT=${input}"
                    "-DNAME=${name}_source" "-DOUTPUT=${output}" -P "${script}"
            DEPENDS "${input}" "${script}" ${headers}
            COMMENT "Embedding ${name}_source" VERBATIM)
        target_sources(${target} PRIVATE "${output}")
    endforeach()
endfunction()
