# Script: writes OUTPUT, a C file that defines the string NAME as the OpenCL source INPUT with its includes
# pasted in, since drivers cannot read the files. Includes are relative to ROOT, and each is pasted once,
# where it first appears: a file that is included under an #if must not be needed elsewhere.

cmake_policy(VERSION 3.21)

function(paste_includes path result)
    file(READ "${path}" rest)
    get_filename_component(name "${path}" NAME)
    set(text "#line 1 \"${name}\"\n")
    set(line 1)
    while(rest MATCHES "\n#include \"([^\"]+)\"")
        set(included "${CMAKE_MATCH_1}")
        string(LENGTH "${CMAKE_MATCH_0}" length)
        string(FIND "${rest}" "${CMAKE_MATCH_0}" start)
        string(SUBSTRING "${rest}" 0 ${start} before)
        math(EXPR end "${start} + ${length}")
        string(SUBSTRING "${rest}" ${end} -1 rest)
        string(REGEX REPLACE "[^\n]" "" breaks "${before}\n")
        string(LENGTH "${breaks}" count)
        math(EXPR line "${line} + ${count}")
        string(APPEND text "${before}\n")

        get_property(pasted GLOBAL PROPERTY pasted)
        if(NOT included IN_LIST pasted)
            set_property(GLOBAL APPEND PROPERTY pasted "${included}")
            paste_includes("${ROOT}/${included}" inner)
            string(APPEND text "${inner}#line ${line} \"${name}\"\n")
        endif()
    endwhile()
    set(${result} "${text}${rest}" PARENT_SCOPE)
endfunction()

paste_includes("${INPUT}" source)
string(HEX "${source}" bytes)
string(REGEX REPLACE "(................................)" "\\1\n" bytes "${bytes}")
string(REGEX REPLACE "([0-9a-f][0-9a-f])" "'\\\\x\\1'," bytes "${bytes}")
file(WRITE "${OUTPUT}" "extern const char ${NAME}[];\nconst char ${NAME}[] = {\n${bytes}0};\n")
