# The library under the habits of the vendors' drivers.
file(STRINGS mock.c wrapped REGEX "^WRAP")
list(TRANSFORM wrapped REPLACE "^WRAP[^,]*, ([A-Za-z]+).*" "LINKER:--wrap=\\1")
list(FILTER wrapped INCLUDE REGEX "^LINKER:")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS mock.c)

add_library(mock OBJECT mock.c)
configure_test_target(mock)
target_link_libraries(mock PUBLIC harness)
target_link_options(mock INTERFACE ${wrapped})

foreach(name decode_tiers failures group_limit host_memory queries slices widest_launch)
    add_executable(drivers_${name} test_${name}.c)
    configure_test_target(drivers_${name})
    target_link_libraries(drivers_${name} PRIVATE mock harness clattn::static)
    add_test(NAME drivers.${name} COMMAND drivers_${name})
    set_tests_properties(drivers.${name} PROPERTIES
        TIMEOUT ${CLATTN_TEST_TIMEOUT} ENVIRONMENT "${CLATTN_TEST_ENVIRONMENT};CLATTN_DEVICE=pocl") # it may pose as a GPU
endforeach()
set_tests_properties(drivers.decode_tiers drivers.group_limit drivers.slices PROPERTIES LABELS slow)
