# Each folder is frozen at a release: its headers, a tuning file that it wrote, and a program that calls all of its
# functions. The program is compiled against those headers, and runs with today's libraries.

function(require_every_function release)
    file(READ "${release}/program.c" program)
    file(GLOB headers "${release}/include/clattn/*.h")
    foreach(header IN LISTS headers)
        file(READ "${header}" text)
        string(REGEX MATCHALL "\nCLATTN_API [^(]*" declarations "${text}")
        list(TRANSFORM declarations REPLACE ".*[ *]" "" OUTPUT_VARIABLE functions)
        foreach(function IN LISTS functions)
            if(NOT program MATCHES "${function}\\(")
                message(SEND_ERROR "${release}/program.c does not call ${function}")
            endif()
        endforeach()
    endforeach()
endfunction()

# All the programs share this folder's kernels. Each replaces its tuning file, so they must take turns.
set(cache_dir "${CMAKE_CURRENT_BINARY_DIR}/cache")
file(MAKE_DIRECTORY "${cache_dir}")

set(previous_test "")
file(GLOB programs CONFIGURE_DEPENDS */program.c)
foreach(program IN LISTS programs)
    cmake_path(GET program PARENT_PATH release)
    cmake_path(GET release FILENAME version)
    require_every_function("${release}")
    foreach(form shared static)
        set(name release_${version}_${form})
        add_executable(${name} "${program}")
        configure_test_target(${name})
        target_include_directories(${name} BEFORE PRIVATE "${release}/include")
        target_link_libraries(${name} PRIVATE clattn_${form} PkgConfig::cmocka m)

        target_compile_definitions(${name} PRIVATE TUNING_FILE="${release}/tuning.txt" CACHE_DIR="${cache_dir}")
        add_test(NAME releases.${version}.${form} COMMAND ${name})
        # Each finds the kernels that those before it compiled. The lock also holds if only some of them run.
        set_tests_properties(releases.${version}.${form} PROPERTIES
            DEPENDS "${previous_test}" RESOURCE_LOCK releases_cache
            TIMEOUT ${CLATTN_TEST_TIMEOUT} ENVIRONMENT "${CLATTN_TEST_ENVIRONMENT}")
        set(previous_test releases.${version}.${form})
    endforeach()
    if(TARGET clattn_clblast)
        target_link_libraries(release_${version}_shared PRIVATE clattn_clblast)
        target_compile_definitions(release_${version}_shared PRIVATE WITH_CLBLAST)
    endif()
endforeach()
