/* What an implementation in another library gives to a plan. Both libraries come from one build. */
#ifndef CLATTN_CORE_BACKEND_H
#define CLATTN_CORE_BACKEND_H

#include "host/core/call.h"

struct clattn_backend {
    size_t call_bytes; /* sizeof(call): a cheap check that the two libraries agree */
    const char *name;
    const char *source; /* built like a kernel family's, for work-groups of `items` */
    int items;
    uint64_t (*workspace_bytes)(const layer *l, const launch_args *args);
    /* The call is checked and not empty, and the launch has a queue and enough workspace. */
    clattn_status (*enqueue)(cl_program program, const layer *l, const call *c, const clattn_launch *launch,
                             clattn_error *error);
};

#endif
