/* A plan's insides. */
#ifndef CLATTN_PLAN_PLAN_H
#define CLATTN_PLAN_PLAN_H

#include "host/os/os.h"
#include "host/runtime/backend.h"
#include "host/runtime/program.h"

/* A program of one kernel that needs no tiles. */
typedef struct small_kernel {
    recipe recipe;
    cl_kernel kernel;
} small_kernel;

struct clattn_plan {
    atomic_count references;
    clattn_device *device;
    layer layer;          /* owns its mask_fn */
    const family *family; /* or */
    const clattn_backend *backend;
    recipe recipe;
    program program;
    cl_kernel kernels[KERNEL_ROLE_COUNT]; /* where the program has them */
    clattn_plan *decode;                  /* for sequences with few queries, if that is another kernel */
    clattn_plan *backward;                /* the plan itself, if its family is a backward one */
    small_kernel merge, weights, drafts;
    os_mutex lock; /* a kernel holds its arguments between setting them and the launch */
    bool tuned;
    int group_limit; /* that its built-in tiles were fitted to */
};

clattn_plan *retain_plan(clattn_plan *plan);

enum { KERNEL_KIND_COUNT = CLATTN_BACKWARD_KERNEL + 1 };

/* The plan itself, one of those that it owns, or NULL. */
const clattn_plan *kernel_of_kind(const clattn_plan *plan, clattn_kernel_kind kind);

/* A plan for exactly these tiles, built and checked. If the driver allows the kernel fewer work-items than
 * they need, the status is CLATTN_UNSUPPORTED and `group_limit`, unless it is NULL, is lowered to that
 * number. */
clattn_status plan_for_tiles(clattn_device *device, const layer *l, const family *f, const tiles *sizes,
                             int *group_limit, clattn_plan **plan, clattn_error *error);

/* A shortage of memory says nothing about a kernel, and must not leave a plan with a slower one. */
static inline bool worth_another_try(clattn_status status) {
    return status != CLATTN_OK && status != CLATTN_OUT_OF_MEMORY;
}

clattn_status plan_for_backend(clattn_device *device, const layer *l, const clattn_backend *backend,
                               clattn_plan **plan, clattn_error *error);

typedef struct small_source {
    const char *name, *source;
    /* Its check at first use, for the layer that it was built for; optional. */
    clattn_status (*check)(clattn_plan *plan, const layer *l, const small_kernel *k, clattn_error *error);
} small_source;

/* `plan` is for the check alone. The caller releases k->kernel. */
clattn_status build_small_kernel(const clattn_device *device, clattn_plan *plan, const layer *l,
                                 small_source from, small_kernel *k, clattn_error *error);

#endif
