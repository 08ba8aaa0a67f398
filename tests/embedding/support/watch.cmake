# Copies the static LIBRARY to the object OUTPUT, with its calls sent to the __wrap_ functions of WRAPPERS. The calls
# of the tests and of the harness stay as they are. CALLS receives the functions that it calls and that may fail.

# Any other name is taken to be fallible, so that a new call fails the test until it has a wrapper.
set(infallible "_.*" free getenv clock_gettime sigaction "pthread_mutex_.*" "v?snprintf" "(new|use|free)locale" bcmp qsort
    "mem(chr|cmp|cpy|move|set)" "st[pr]n?(cmp|cpy|len)" "str(r?chr|c?spn|pbrk|str|error)"
    "(exp|exp2|log|log1p|log2|pow|sqrt|tanh|fmax|fmin|floor|ceil|ldexp|l?l?rint|l?l?round)f?")
list(JOIN infallible "|" infallible)

function(list_symbols file kind result)
    execute_process(COMMAND "${NM}" -P "${file}" OUTPUT_VARIABLE table COMMAND_ERROR_IS_FATAL ANY)
    string(REGEX MATCHALL "[A-Za-z0-9_]+ ${kind} " names "${table}")
    list(TRANSFORM names REPLACE " .*" "")
    set(${result} ${names} PARENT_SCOPE)
endfunction()

list_symbols("${LIBRARY}" U calls)
list(FILTER calls EXCLUDE REGEX "^(${infallible})$")
list(JOIN calls "\n" calls)
file(WRITE "${CALLS}" "${calls}\n")

list_symbols("${WRAPPERS}" T wraps)
list(FILTER wraps INCLUDE REGEX "^__wrap_")
list(TRANSFORM wraps REPLACE "^__wrap_" "--wrap=")
execute_process(COMMAND "${LINKER}" -r ${wraps} --whole-archive "${LIBRARY}" -o "${OUTPUT}" COMMAND_ERROR_IS_FATAL ANY)
