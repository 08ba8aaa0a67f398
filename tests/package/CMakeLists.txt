set(environment ${CLATTN_TEST_ENVIRONMENT}
    "SOURCE_DIR=${PROJECT_SOURCE_DIR}" "BINARY_DIR=${PROJECT_BINARY_DIR}" "LIBDIR=${CMAKE_INSTALL_LIBDIR}"
    "CMAKE=${CMAKE_COMMAND}" "CMAKE_GENERATOR=${CMAKE_GENERATOR}" "CC=${CMAKE_C_COMPILER}"
    "HAS_CLBLAST=$<TARGET_EXISTS:clattn_clblast>")

# Runs the function check_<name> of the script `check`. Further arguments are the test's properties.
function(add_package_test name)
    add_test(NAME package.${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check" ${name})
    set_tests_properties(package.${name} PROPERTIES
        ENVIRONMENT "${environment}" TIMEOUT ${CLATTN_TEST_TIMEOUT} SKIP_RETURN_CODE 77 ${ARGN})
endfunction()

add_package_test(examples)

if(CLATTN_SANITIZE OR NOT CLATTN_INSTALL)
    message(STATUS "The tests of the installed package are left out: they need a plain, installable build")
    return()
endif()

add_package_test(refuses_32_bits)
add_package_test(fetch_content COST 10)
add_package_test(install FIXTURES_SETUP installed)
foreach(name find_package engine_builds pkg_config cplusplus exports dependencies)
    add_package_test(${name} FIXTURES_REQUIRED installed)
endforeach()
if(TARGET clattn_cli)
    add_package_test(executable FIXTURES_REQUIRED installed)
endif()
