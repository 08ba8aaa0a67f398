# Script: writes OUTPUT, a C file that defines the string NAME as the OpenCL source INPUT with its includes
# pasted in, since drivers cannot read the files. Includes are relative to ROOT.

cmake_policy(VERSION 3.21)

function(count_matches pattern text result)
    string(REGEX MATCHALL "${pattern}" matches "${text}")
    list(LENGTH matches count)
    set(${result} ${count} PARENT_SCOPE)
endfunction()

# The list `pasted` names the headers that the compiler is sure to have seen. One that is included under an #if
# does not stay in it, and so is pasted again where it is next needed. Its guard makes that harmless.
function(paste_includes path result)
    file(READ "${path}" rest)
    file(RELATIVE_PATH name "${ROOT}" "${path}")
    count_matches("[.]h$" "${name}" guards)
    set(text "#line 1 \"${name}\"\n")
    set(read "\n")
    while(rest MATCHES "\n#include \"([^\"]+)\"")
        set(included "${CMAKE_MATCH_1}")
        string(LENGTH "${CMAKE_MATCH_0}" length)
        string(FIND "${rest}" "${CMAKE_MATCH_0}" start)
        string(SUBSTRING "${rest}" 0 ${start} before)
        math(EXPR end "${start} + ${length}")
        string(SUBSTRING "${rest}" ${end} -1 rest)
        string(APPEND read "${before}\n")
        string(APPEND text "${before}\n")
        if(included IN_LIST pasted)
            continue()
        endif()

        set(pasted_before "${pasted}")
        list(APPEND pasted "${included}")
        paste_includes("${ROOT}/${included}" inner)
        count_matches("\n" "${read}" line)
        string(APPEND text "${inner}#line ${line} \"${name}\"\n")

        count_matches("\n#if" "${read}" opened)
        count_matches("\n#endif" "${read}" closed)
        math(EXPR conditions "${opened} - ${closed} - ${guards}")
        if(conditions GREATER 0)
            set(pasted "${pasted_before}")
        endif()
    endwhile()
    set(pasted "${pasted}" PARENT_SCOPE)
    set(${result} "${text}${rest}" PARENT_SCOPE)
endfunction()

paste_includes("${INPUT}" source)
string(HEX "${source}" bytes)
string(REGEX REPLACE "(................................)" "\\1\n" bytes "${bytes}")
string(REGEX REPLACE "([0-9a-f][0-9a-f])" "'\\\\x\\1'," bytes "${bytes}")
file(WRITE "${OUTPUT}" "extern const char ${NAME}[];\nconst char ${NAME}[] = {\n${bytes}0};\n")
