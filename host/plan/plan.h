/* A plan's life. */
#ifndef CLATTN_PLAN_PLAN_H
#define CLATTN_PLAN_PLAN_H

#include "host/ops/kernel_set.h"

struct clattn_plan {
    atomic_count references;
    kernel_set set; /* the plan owns its kernels and its layer's mask_fn, and holds its device */
};

/* `options` is from read_sized. */
clattn_status create_plan(clattn_device *device, const clattn_plan_options *options, clattn_plan **plan,
                          clattn_error *error);

clattn_plan *retain_plan(clattn_plan *plan);
void release_plan(clattn_plan *plan);

enum { KERNEL_KIND_COUNT = CLATTN_ONE_QUERY_KERNEL + 1 };

/* NULL, and zeros, if the set has none. */
const compiled_kernel *kernel_of_kind(const kernel_set *set, clattn_kernel_kind kind);
clattn_plan_info describe_kernel(const kernel_set *set, clattn_kernel_kind kind);

/* Chooses kernels as create_plan does, but with no call to the driver, and describes one of them. */
clattn_status rehearse_plan(const clattn_device *device, const clattn_plan_options *options,
                            clattn_kernel_kind kind, clattn_plan_info *info, clattn_error *error);

#endif
