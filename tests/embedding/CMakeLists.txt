# What an engine that links the library for weeks relies on.

add_library(embedding_wrappers OBJECT support/wrappers.c)
add_library(embedding_support STATIC support/builds.c support/process.c support/sweep.c support/files.c support/watch.c)
foreach(target embedding_wrappers embedding_support)
    configure_test_target(${target})
    target_link_libraries(${target} PUBLIC harness Threads::Threads)
endforeach()

set(watched "${CMAKE_CURRENT_BINARY_DIR}/watched${CMAKE_C_OUTPUT_EXTENSION}")
set(fallible_calls "${CMAKE_CURRENT_BINARY_DIR}/fallible_calls.txt")
add_custom_command(OUTPUT "${watched}" "${fallible_calls}"
    COMMAND "${CMAKE_COMMAND}" "-DNM=${CMAKE_NM}" "-DLINKER=${CMAKE_LINKER}" "-DLIBRARY=$<TARGET_FILE:clattn_static>"
            "-DWRAPPERS=$<TARGET_OBJECTS:embedding_wrappers>" "-DOUTPUT=${watched}" "-DCALLS=${fallible_calls}"
            -P "${CMAKE_CURRENT_SOURCE_DIR}/support/watch.cmake"
    DEPENDS clattn_static embedding_wrappers $<TARGET_OBJECTS:embedding_wrappers> support/watch.cmake
    VERBATIM)
add_library(clattn_watched STATIC "${watched}" $<TARGET_OBJECTS:embedding_wrappers>)
set_target_properties(clattn_watched PROPERTIES LINKER_LANGUAGE C)
target_link_libraries(clattn_watched PUBLIC embedding_support)

# Builds test_NAME.c and any more sources with this form of the library, and runs it as embedding.NAME.
function(add_embedding_test name library)
    add_executable(embedding_${name} test_${name}.c ${ARGN})
    configure_test_target(embedding_${name})
    target_link_libraries(embedding_${name} PRIVATE embedding_support ${library})
    add_test(NAME embedding.${name} COMMAND embedding_${name})
    set_tests_properties(embedding.${name} PROPERTIES
        TIMEOUT ${CLATTN_TEST_TIMEOUT} ENVIRONMENT "${CLATTN_TEST_ENVIRONMENT}")
endfunction()

file(GLOB sources CONFIGURE_DEPENDS faults/*.c)
add_embedding_test(faults clattn_watched ${sources})
target_compile_definitions(embedding_faults PRIVATE FALLIBLE_CALLS="${fallible_calls}")

add_embedding_test(endurance clattn_watched)
add_embedding_test(kernel_cache clattn::clattn)
add_embedding_test(locale clattn::clattn)
add_embedding_test(threads clattn::static)
target_link_options(embedding_threads PRIVATE LINKER:--wrap=clEnqueueNDRangeKernel)
add_embedding_test(tuning_file clattn_internal)
target_compile_definitions(embedding_tuning_file PRIVATE RELEASES="${PROJECT_SOURCE_DIR}/tests/releases")

# A sanitizer gives threads stacks of its own. hwloc, which PoCL asks for the caches, reads a made-up machine.
if(NOT CLATTN_SANITIZE)
    add_embedding_test(stacks clattn::clattn)
    target_compile_definitions(embedding_stacks PRIVATE _GNU_SOURCE)
    set_tests_properties(embedding.stacks PROPERTIES LABELS slow)
    add_test(NAME embedding.stacks.small_caches COMMAND embedding_stacks small_caches)
    set_tests_properties(embedding.stacks.small_caches PROPERTIES LABELS slow TIMEOUT ${CLATTN_TEST_TIMEOUT} ENVIRONMENT
        "${CLATTN_TEST_ENVIRONMENT};HWLOC_SYNTHETIC=numa:1(memory=8GB) l2:1(size=1MiB) l1d:2(size=32KiB) core:1 pu:1")
endif()

add_executable(racy EXCLUDE_FROM_ALL racy.c)
configure_test_target(racy)
target_link_libraries(racy PRIVATE harness clattn::clattn Threads::Threads)

set_tests_properties(embedding.faults PROPERTIES LABELS slow)
