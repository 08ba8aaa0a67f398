find_package(PkgConfig REQUIRED)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

set(CLATTN_TEST_CACHE "${CMAKE_CURRENT_BINARY_DIR}/cache" CACHE PATH
    "Where the tests keep compiled kernels. Builds may share it")

# For every test that may reach OpenCL, here and below, so that none touches the user's caches or tuning. They
# run on the CPU even beside a GPU, which cannot run every kernel.
set(CLATTN_TEST_ENVIRONMENT CLATTN_DEVICE=cpu "XDG_CACHE_HOME=${CLATTN_TEST_CACHE}" "POCL_CACHE_DIR=${CLATTN_TEST_CACHE}/pocl")
# Or PoCL compiles each kernel a second time, for its work-group size. The kernels' own tests ask for that.
list(APPEND CLATTN_TEST_ENVIRONMENT POCL_WORK_GROUP_SPECIALIZATION=0)
if(CLATTN_SANITIZE)
    # PoCL alone: Intel's GPU driver, for one, loads libraries in a way that makes AddressSanitizer abort.
    find_file(CLATTN_POCL_ICD pocl.icd PATHS /etc/OpenCL/vendors REQUIRED)
    list(APPEND CLATTN_TEST_ENVIRONMENT "OCL_ICD_VENDORS=${CLATTN_POCL_ICD}" "UBSAN_OPTIONS=print_stacktrace=1"
        # The leak check guesses the bounds of a loaded driver's thread-local storage, and crashes on a wrong guess.
        ASAN_OPTIONS=intercept_tls_get_addr=0
        "LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/runtime_leaks.supp:print_suppressions=0")
endif()
set(CLATTN_TEST_TIMEOUT 600)

function(configure_test_target target)
    clattn_configure_target(${target})
    target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/tests")
    # Callbacks, every cmocka test among them, must take parameters that they have no use for.
    target_compile_options(${target} PRIVATE -Wno-unused-parameter)
endfunction()

# The oracle cannot even see the library's headers.
file(GLOB sources CONFIGURE_DEPENDS oracle/*.c)
add_library(oracle STATIC ${sources})
configure_test_target(oracle)
target_link_libraries(oracle PUBLIC m)
if(CLATTN_SANITIZE) # it never touches the library's memory, and would take most of the tests' time
    target_compile_options(oracle PRIVATE -fno-sanitize=all -O3)
endif()

# Each test chooses between the shared and the static library, so the harness links neither.
file(GLOB sources CONFIGURE_DEPENDS harness/*.c)
add_library(harness STATIC ${sources})
configure_test_target(harness)
target_include_directories(harness PUBLIC "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(harness PUBLIC oracle PkgConfig::cmocka OpenCL::OpenCL)

# add_cmocka_test(folder/name ...) builds folder/test_name.c and runs it as the test folder.name.
#   WRAP         OpenCL functions whose calls the linker sends to __wrap_ ones, the library's calls included
#   LIBRARIES    more to link
#   ENVIRONMENT  more variables
#   COST         rough seconds from a cold cache, so that long tests start first
function(add_cmocka_test name)
    cmake_parse_arguments(PARSE_ARGV 1 test "" "COST" "WRAP;LIBRARIES;ENVIRONMENT")
    cmake_path(GET name PARENT_PATH folder)
    cmake_path(GET name FILENAME stem)
    add_executable(test_${stem} ${folder}/test_${stem}.c)
    configure_test_target(test_${stem})
    if(test_WRAP)
        list(TRANSFORM test_WRAP PREPEND "LINKER:--wrap=")
        target_link_options(test_${stem} PRIVATE ${test_WRAP})
        target_link_libraries(test_${stem} PRIVATE harness clattn::static)
    else()
        target_link_libraries(test_${stem} PRIVATE harness ${test_LIBRARIES} clattn::clattn)
    endif()
    add_test(NAME ${folder}.${stem} COMMAND test_${stem})
    set_tests_properties(${folder}.${stem} PROPERTIES COST "0${test_COST}" TIMEOUT ${CLATTN_TEST_TIMEOUT}
        ENVIRONMENT "${CLATTN_TEST_ENVIRONMENT};${test_ENVIRONMENT}")
endfunction()

add_cmocka_test(unit/backward_choice LIBRARIES clattn_internal)
target_link_options(test_backward_choice PRIVATE LINKER:--wrap=load_kernel)
add_cmocka_test(unit/blocks)
add_cmocka_test(unit/build_options LIBRARIES clattn_internal)
add_cmocka_test(unit/compute_type LIBRARIES clattn_internal)
add_cmocka_test(unit/decode_choice LIBRARIES clattn_internal)
add_test(NAME unit.one_way COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/unit/one_way" $<TARGET_OBJECTS:clattn_internal> COMMAND_EXPAND_LISTS)
add_cmocka_test(unit/oracle)
add_cmocka_test(unit/oracle_training)
add_cmocka_test(unit/small_gpus LIBRARIES clattn_internal)
add_cmocka_test(unit/gpu_tiles LIBRARIES clattn_internal)
add_cmocka_test(unit/tile_walks)
target_include_directories(test_tile_walks PRIVATE "${PROJECT_SOURCE_DIR}")
add_cmocka_test(unit/types)
add_cmocka_test(unit/visible_keys)

add_cmocka_test(api/binary_cache)
add_cmocka_test(api/broken_kernel WRAP clCreateProgramWithSource)
add_cmocka_test(api/cache COST 15)
add_cmocka_test(api/cache_bytes)
add_cmocka_test(api/cache_limits)
add_cmocka_test(api/call_arguments)
add_cmocka_test(api/check_result)
add_cmocka_test(api/decode_plan)
add_cmocka_test(api/engines WRAP clBuildProgram)
add_cmocka_test(api/host_tables)
add_cmocka_test(api/interface)
add_test(NAME api.all_is_pinned COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/api/all_is_pinned" $<TARGET_FILE:clattn_shared>)
add_cmocka_test(api/mask_fn)
add_cmocka_test(api/memory WRAP clCreateBuffer clGetDeviceInfo)
add_cmocka_test(api/merge)
add_cmocka_test(api/own_context)
add_cmocka_test(api/plan)
add_cmocka_test(api/process ENVIRONMENT CLATTN_DEVICE=pocl)
add_cmocka_test(api/struct_sizes)
add_cmocka_test(api/training_arguments)
add_cmocka_test(api/tune WRAP clCreateProgramWithSource COST 15)
set_tests_properties(api.broken_kernel api.tune PROPERTIES LABELS slow)
if(TARGET clattn_clblast)
    add_cmocka_test(api/clblast LIBRARIES clattn_clblast COST 30)
    set_tests_properties(api.clblast PROPERTIES LABELS slow)
else()
    message(STATUS "api.clblast is left out: CLBlast was not found")
endif()

# The ICD loader looks for drivers in OCL_ICD_VENDORS, and some loaders in OCL_ICD_FILENAMES as well.
add_library(mock_driver MODULE api/mock_driver.c)
configure_test_target(mock_driver)
target_include_directories(mock_driver PRIVATE ${OpenCL_INCLUDE_DIRS})
file(GENERATE OUTPUT mock_vendors/mock.icd CONTENT "$<TARGET_FILE:mock_driver>\n")
file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/no_vendors")
add_cmocka_test(api/selection
    ENVIRONMENT "OCL_ICD_VENDORS=${CMAKE_CURRENT_BINARY_DIR}/mock_vendors/" OCL_ICD_FILENAMES= CLATTN_DEVICE=)
add_dependencies(test_selection mock_driver)
add_cmocka_test(api/no_device
    ENVIRONMENT "OCL_ICD_VENDORS=${CMAKE_CURRENT_BINARY_DIR}/no_vendors/" OCL_ICD_FILENAMES=)

add_executable(leaky api/leaky.c)
configure_test_target(leaky)
target_link_libraries(leaky PRIVATE clattn::clattn)
if(CLATTN_SANITIZE)
    add_test(NAME sanitizer.finds_our_leaks COMMAND leaky)
    set_tests_properties(sanitizer.finds_our_leaks PROPERTIES
        ENVIRONMENT "${CLATTN_TEST_ENVIRONMENT}" PASS_REGULAR_EXPRESSION "Direct leak.*clattn_device_create")
endif()

add_library(count_transfers MODULE transfers/count.c)
configure_test_target(count_transfers)
target_link_options(count_transfers PRIVATE LINKER:--no-as-needed)
target_link_libraries(count_transfers PRIVATE OpenCL::OpenCL ${CMAKE_DL_LIBS})

add_library(flush_log MODULE ggml/flush_log.c)
configure_test_target(flush_log)
target_link_libraries(flush_log PRIVATE ${CMAKE_DL_LIBS})

add_subdirectory(device)
add_subdirectory(drivers)
add_subdirectory(embedding)
add_subdirectory(fuzz)
add_subdirectory(package)
add_subdirectory(releases)
if(CLATTN_BUILD_TOOLS)
    add_subdirectory(cli)
endif()
