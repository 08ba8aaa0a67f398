/* The backward pass. */
#ifndef CLATTN_OPS_BACKWARD_H
#define CLATTN_OPS_BACKWARD_H

#include <clattn/backward.h>

#include "host/ops/kernel_set.h"

uint64_t backward_workspace(const kernel_set *set, const call *c);

/* See clattn_backward. `launch` is from read_launch. */
clattn_status run_backward(kernel_set *set, const clattn_args *args, const clattn_gradients *gradients,
                           const clattn_launch *launch, clattn_error *error);

/* See clattn_backward_host. */
clattn_status run_backward_from_host(kernel_set *set, const clattn_args *args,
                                     const clattn_gradients *gradients, clattn_error *error);

#endif
