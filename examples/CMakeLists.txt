foreach(example decode_loop host_arrays own_queue)
    add_executable(${example} ${example}.c)
    clattn_configure_target(${example})
    target_link_libraries(${example} PRIVATE clattn::clattn)
    if(WIN32) # which looks for a DLL beside the program
        set_target_properties(${example} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
    endif()
endforeach()
