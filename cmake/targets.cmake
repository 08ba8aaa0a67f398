# What all of the project's targets share.

# Which of host/os/*.c this system takes.
if(WIN32)
    set(CLATTN_OS windows)
else()
    set(CLATTN_OS posix)
endif()

# The language, warnings and visibility of the project's own code.
function(clattn_configure_target target)
    set_target_properties(${target} PROPERTIES
        C_STANDARD 11 C_STANDARD_REQUIRED ON C_EXTENSIONS OFF
        C_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
    target_compile_definitions(${target} PRIVATE _XOPEN_SOURCE=700)
    target_compile_options(${target} PRIVATE
        -Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2
        $<$<BOOL:${CLATTN_WERROR}>:-Werror>)
endfunction()

# Embeds each OpenCL file, such as tiled.cl, in the target as the string `tiled_source`.
function(clattn_embed_kernels target)
    file(GLOB_RECURSE headers CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/cl/*.h")
    set(script "${PROJECT_SOURCE_DIR}/cmake/embed_source.cmake")
    foreach(kernel IN LISTS ARGN)
        get_filename_component(input "${kernel}" ABSOLUTE)
        get_filename_component(name "${kernel}" NAME_WE)
        set(output "${CMAKE_CURRENT_BINARY_DIR}/embedded/${name}_source.c")
        add_custom_command(OUTPUT "${output}"
            COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" "-DINPUT=${input}"
                    "-DNAME=${name}_source" "-DOUTPUT=${output}" -P "${script}"
            DEPENDS "${input}" "${script}" ${headers}
            COMMENT "Embedding ${name}.cl" VERBATIM)
        target_sources(${target} PRIVATE "${output}")
    endforeach()
endfunction()
