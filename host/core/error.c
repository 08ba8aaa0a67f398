#include "host/core/error.h"

#include <inttypes.h>

#include "host/os/os.h"

bool format_text(char *buffer, size_t capacity, const char *format, va_list values) {
    const int length = os_format(buffer, capacity, format, values);
    return length >= 0 && (size_t)length < capacity;
}

void describe_error(clattn_error *error, clattn_status status, const char *format, ...) {
    if (!error)
        return;
    error->status = status;
    va_list values;
    va_start(values, format);
    format_text(error->message, sizeof error->message, format, values);
    va_end(values);
}

clattn_status check_range(const char *name, int64_t value, int64_t least, int64_t most, clattn_error *error) {
    if (value < least || value > most)
        return INVALID(error, "%s is %" PRId64 ", but must be from %" PRId64 " to %" PRId64, name, value,
                       least, most);
    return CLATTN_OK;
}

#define NAMED(code)                                                                                          \
    { code, #code }

void describe_opencl_error(clattn_error *error, clattn_status status, const char *what, cl_int code) {
    static const struct {
        cl_int code;
        const char *name;
    } known[] = {
        NAMED(CL_DEVICE_NOT_AVAILABLE),
        NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE),
        NAMED(CL_OUT_OF_RESOURCES),
        NAMED(CL_OUT_OF_HOST_MEMORY),
        NAMED(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST),
        NAMED(CL_INVALID_VALUE),
        NAMED(CL_INVALID_DEVICE),
        NAMED(CL_INVALID_CONTEXT),
        NAMED(CL_INVALID_COMMAND_QUEUE),
        NAMED(CL_INVALID_MEM_OBJECT),
        NAMED(CL_INVALID_BUILD_OPTIONS),
        NAMED(CL_INVALID_WORK_GROUP_SIZE),
        NAMED(CL_INVALID_EVENT_WAIT_LIST),
        NAMED(CL_INVALID_BUFFER_SIZE),
    };
    const char *name = "OpenCL error";
    for (size_t n = 0; n < LENGTH_OF(known); n++)
        if (known[n].code == code)
            name = known[n].name;
    describe_error(error, status, "%s failed with %s (%d)", what, name, code);
}
