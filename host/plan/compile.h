/* Compiling a kernel, and checking it at its first use. On failure, `kernel` stays as it is. */
#ifndef CLATTN_PLAN_COMPILE_H
#define CLATTN_PLAN_COMPILE_H

#include "host/ops/kernel_set.h"

/* With exactly these tiles. If the driver allows the kernel fewer work-items than they need, the status is
 * CLATTN_UNSUPPORTED and `group_limit`, unless it is NULL, is lowered to that number. */
clattn_status compile_tiles(clattn_device *device, const layer *l, const family *f, const tiles *sizes,
                            int *group_limit, compiled_kernel **kernel, clattn_error *error);

clattn_status compile_backend(clattn_device *device, const layer *l, const clattn_backend *backend,
                              compiled_kernel **kernel, clattn_error *error);

/* Gives the set those of merge, drafts and weights that its features ask for. Their checks run its forward
 * kernel. */
clattn_status compile_small_kernels(kernel_set *set, clattn_error *error);

/* The kernel that says which pairs the set's layer shows. */
clattn_status compile_pairs(const kernel_set *set, compiled_kernel **kernel, clattn_error *error);

/* For a set that has its backward kernel. */
clattn_status compile_dbias(kernel_set *set, clattn_error *error);

/* The kernel that stores tokens of `input_type` as the set's K and V. */
clattn_status compile_append(const kernel_set *set, clattn_type input_type, compiled_kernel **kernel,
                             clattn_error *error);

/* A shortage of memory says nothing about a kernel, and must not leave a plan with a slower one. */
static inline bool worth_another_try(clattn_status status) {
    return status != CLATTN_OK && status != CLATTN_OUT_OF_MEMORY;
}

#endif
