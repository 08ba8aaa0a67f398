/* What an implementation in another library gives to a plan. Both libraries come from one release. */
#ifndef CLATTN_RUNTIME_BACKEND_H
#define CLATTN_RUNTIME_BACKEND_H

#include "host/args/call.h"
#include "host/core/version.h"

/* Count the suffix up when `layer`, `call`, `chain` or the operands change between releases. */
#define BACKEND_VERSION VERSION_TEXT "+1"

struct chain;

struct clattn_backend {
    char version[16]; /* first in every release, since all that follows may change with it */
    const char *name;
    const char *source; /* built with a plain recipe */
    uint64_t (*workspace_bytes)(const layer *l, const launch_args *args);
    /* The call is checked, is not empty, and has its workspace. */
    clattn_status (*enqueue)(cl_program program, const layer *l, struct chain *ch, const call *c,
                             clattn_error *error);
};

#endif
