/* The command line fails as the library does, with a status and a sentence. Its functions return false
 * once they have filled the error, and main turns the status into the exit status. */
#ifndef CLI_FAILURE_H
#define CLI_FAILURE_H

#include "host/os/compiler.h"

#include <clattn/base.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

PRINTF_LIKE(3) void error_set(clattn_error *error, clattn_status status, const char *format, ...);

/* Turns "why" into "subject: why". */
PRINTF_LIKE(2) void error_prefix(clattn_error *error, const char *format, ...);

/* Macros, so that a static analyser sees that the result is false. */
#define fail(error, status, ...) (error_set(error, status, __VA_ARGS__), false)
#define refuse(error, ...) fail(error, CLATTN_INVALID_ARGUMENT, __VA_ARGS__)
#define blame(error, ...) (error_prefix(error, __VA_ARGS__), false)

static inline bool ok(clattn_status status) {
    return status == CLATTN_OK;
}

/* Whether the OpenCL function named `call` succeeded. */
bool opencl_ok(cl_int code, const char *call, clattn_error *error);

/* 2 for what the user can put right in the command or its files, else 1. */
int exit_status(const clattn_error *error);

#endif
