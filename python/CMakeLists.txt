# The package's own copy of the library, with no version in its name: a wheel cannot hold symbolic links.
add_library(clattn_python MODULE)
target_link_libraries(clattn_python PRIVATE clattn_internal)
set_target_properties(clattn_python PROPERTIES
    OUTPUT_NAME clattn SUFFIX "${CMAKE_SHARED_LIBRARY_SUFFIX}" LINKER_LANGUAGE C)

if(SKBUILD)
    install(TARGETS clattn_python DESTINATION clattn)
else()
    set_target_properties(clattn_python PROPERTIES
        LIBRARY_OUTPUT_DIRECTORY "$<1:${CMAKE_CURRENT_SOURCE_DIR}/clattn>") # with no folder for the configuration
endif()
