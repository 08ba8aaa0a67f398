/* A plan's insides. */
#ifndef CLATTN_API_PLAN_H
#define CLATTN_API_PLAN_H

#include "host/core/backend.h"
#include "host/families/family.h"
#include "host/os/os.h"

/* A program of one kernel that needs no tiles and no check. */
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
    cl_program program;
    cl_kernel kernels[KERNEL_ROLE_COUNT]; /* where the program has them */
    clattn_plan *decode;                  /* for sequences with few queries, if that is another kernel */
    clattn_plan *backward;                /* the plan itself, if its family is a backward one */
    small_kernel merge, weights, drafts;
    os_mutex lock; /* a kernel holds its arguments between setting them and the launch */
    bool tuned, cached;
};

clattn_plan *retain_plan(clattn_plan *plan);

enum { KERNEL_KIND_COUNT = CLATTN_BACKWARD_KERNEL + 1 };

/* The plan itself, one of those that it owns, or NULL. */
const clattn_plan *kernel_of_kind(const clattn_plan *plan, clattn_kernel_kind kind);

/* A plan for exactly these tiles, built and checked. */
clattn_status plan_for_tiles(clattn_device *device, const layer *l, const family *f, const tiles *sizes,
                             clattn_plan **plan, clattn_error *error);

/* A shortage of memory says nothing about a kernel, and must not leave a plan with a slower one. */
static inline bool worth_another_try(clattn_status status) {
    return status != CLATTN_OK && status != CLATTN_OUT_OF_MEMORY;
}

clattn_status plan_for_backend(clattn_device *device, const layer *l, const clattn_backend *backend,
                               clattn_plan **plan, clattn_error *error);

/* Builds the kernel `name` of `source`. The caller releases k->kernel. */
clattn_status build_small_kernel(const clattn_device *device, const layer *l, const char *name,
                                 const char *source, small_kernel *k, clattn_error *error);

/* Runs a new kernel on a small problem that takes its every path, and compares with the host. */
clattn_status check_at_first_use(clattn_plan *plan, clattn_error *error);

#endif
