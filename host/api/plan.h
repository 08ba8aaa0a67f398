/* A plan's insides. */
#ifndef CLATTN_API_PLAN_H
#define CLATTN_API_PLAN_H

#include <pthread.h>

#include "host/core/backend.h"
#include "host/families/family.h"

struct clattn_plan {
    clattn_device *device;
    layer layer;
    const family *family; /* or */
    const clattn_backend *backend;
    recipe recipe;
    cl_program program;
    cl_kernel kernel;
    pthread_mutex_t lock; /* a kernel holds its arguments between setting them and the launch */
    bool tuned, cached;
};

/* A plan for exactly these tiles, built and checked. */
clattn_status plan_for_tiles(clattn_device *device, const layer *l, const family *f, const tiles *sizes,
                             clattn_plan **plan, clattn_error *error);

/* Runs a new kernel on a small problem that takes its every path, and compares with the host. */
clattn_status check_at_first_use(clattn_plan *plan, clattn_error *error);

#endif
