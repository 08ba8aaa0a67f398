/* A kernel that is compiled for one layer on one device. */
#ifndef CLATTN_RUNTIME_KERNEL_H
#define CLATTN_RUNTIME_KERNEL_H

#include "host/runtime/backend.h"
#include "host/runtime/device.h"
#include "host/runtime/launch.h"
#include "host/runtime/program.h"

/* A small kernel has no tiles, and so neither a family nor a backend. Its one entry has the recipe's name. */
enum { SMALL_KERNEL_ENTRY };

typedef struct compiled_kernel {
    clattn_device *device; /* borrowed, as is the layer's mask_fn */
    layer layer;
    const family *family; /* or */
    const clattn_backend *backend;
    recipe recipe;
    program program;
    cl_kernel entries[KERNEL_ROLE_COUNT]; /* where the recipe names them */
    os_mutex lock; /* an entry holds its arguments between setting them and the launch */
    bool tuned;
    int group_limit; /* that its built-in tiles were fitted to */
} compiled_kernel;

/* Gives a copy of `draft` its program and its entries. Unless `kernel` stays NULL, release_kernel must
 * follow, also after a failure. */
clattn_status load_kernel(const compiled_kernel *draft, compiled_kernel **kernel, clattn_error *error);

/* `k` may be NULL. */
void release_kernel(compiled_kernel *k);

/* Runs one entry over the whole grid, in slices. */
clattn_status launch_kernel(compiled_kernel *k, int entry, chain *ch, const call *c, const schedule *s,
                            clattn_error *error);

clattn_status launch_small(compiled_kernel *k, chain *ch, const call *c, row_work work, clattn_error *error);

/* An enqueue_fn for a small kernel, with a work-group for each row of each head. */
clattn_status launch_over_rows(void *kernel, chain *ch, const call *c, clattn_error *error);

#endif
