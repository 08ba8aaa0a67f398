/* Reporting failures, and formatting messages. */
#ifndef CLATTN_CORE_ERROR_H
#define CLATTN_CORE_ERROR_H

#include <stdarg.h>

#include <clattn/base.h>

#include "host/os/compiler.h"

#define LENGTH_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Fills `error`, if there is one, and yields the status. */
#define FAIL(error, status, ...) (describe_error(error, status, __VA_ARGS__), (status))
#define INVALID(error, ...) FAIL(error, CLATTN_INVALID_ARGUMENT, __VA_ARGS__)
#define NO_MEMORY(error) FAIL(error, CLATTN_OUT_OF_MEMORY, "the host is out of memory")

/* Returns from the caller on failure. */
#define TRY(call)                                                                                            \
    do {                                                                                                     \
        const clattn_status tried = (call);                                                                  \
        if (tried != CLATTN_OK)                                                                              \
            return tried;                                                                                    \
    } while (0)

#define REQUIRE(pointer, error) TRY((pointer) ? CLATTN_OK : INVALID(error, #pointer " is NULL"))

/* As vsnprintf, with a decimal point in every locale. Returns false if the text had to be cut. */
VPRINTF_LIKE(3) bool format_text(char *buffer, size_t capacity, const char *format, va_list values);

PRINTF_LIKE(3) void describe_error(clattn_error *error, clattn_status status, const char *format, ...);

clattn_status check_range(const char *name, int64_t value, int64_t least, int64_t most, clattn_error *error);

void describe_opencl_error(clattn_error *error, clattn_status status, const char *what, cl_int code);

/* Turns the result of the OpenCL function `what` into a status. */
static inline clattn_status opencl_status(cl_int code, const char *what, clattn_error *error) {
    if (code == CL_SUCCESS)
        return CLATTN_OK;
    const bool memory = code == CL_OUT_OF_HOST_MEMORY || code == CL_MEM_OBJECT_ALLOCATION_FAILURE;
    const clattn_status status = memory ? CLATTN_OUT_OF_MEMORY : CLATTN_OPENCL_FAILED;
    describe_opencl_error(error, status, what, code);
    return status;
}

/* Calls an OpenCL function that returns its error code. */
#define OPENCL(error, function, ...) opencl_status(function(__VA_ARGS__), #function, error)

#endif
