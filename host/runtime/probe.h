/* Asking a driver what its device can do. */
#ifndef CLATTN_RUNTIME_PROBE_H
#define CLATTN_RUNTIME_PROBE_H

#include "host/core/error.h"
#include "host/families/target.h"

/* A failure that may pass, and says nothing about the device. */
static inline bool is_shortage(cl_int code) {
    return code == CL_OUT_OF_HOST_MEMORY || code == CL_OUT_OF_RESOURCES;
}

/* For a query that a driver may refuse. A shortage is no refusal: it would pass, and leave a wrong picture of
 * the device behind. */
static inline clattn_status unless_refused(cl_int code, const char *what, clattn_error *error) {
    return is_shortage(code) ? opencl_status(code, what, error) : CLATTN_OK;
}

clattn_status probe_device(cl_device_id id, target *t, clattn_error *error);

/* Refuses a device that is switched off, has no compiler, or predates OpenCL 1.2. */
clattn_status check_usable(cl_device_id id, clattn_error *error);

/* The name, or a placeholder if the platform will not tell. */
clattn_status platform_name(cl_platform_id platform, char *name, size_t capacity, clattn_error *error);

#endif
