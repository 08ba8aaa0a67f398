#include "support/failure.h"

#include <stdarg.h>
#include <stdio.h>

void error_set(clattn_error *error, clattn_status status, const char *format, ...) {
    va_list values;
    va_start(values, format);
    vsnprintf(error->message, sizeof error->message, format, values);
    va_end(values);
    error->status = status;
}

void error_prefix(clattn_error *error, const char *format, ...) {
    char subject[sizeof error->message / 2];
    va_list values;
    va_start(values, format);
    vsnprintf(subject, sizeof subject, format, values);
    va_end(values);
    const clattn_error cause = *error;
    error_set(error, cause.status, "%s: %s", subject, cause.message);
}

bool opencl_ok(cl_int code, const char *call, clattn_error *error) {
    if (code == CL_MEM_OBJECT_ALLOCATION_FAILURE)
        return fail(error, CLATTN_TOO_LARGE, "%s: the device is out of memory", call);
    if (code != CL_SUCCESS)
        return fail(error, CLATTN_OPENCL_FAILED, "%s failed with OpenCL error %d", call, code);
    return true;
}

int exit_status(const clattn_error *error) {
    switch (error->status) {
    case CLATTN_INVALID_ARGUMENT:
    case CLATTN_UNSUPPORTED:
    case CLATTN_TOO_LARGE:
        return 2;
    default:
        return 1;
    }
}
