/* The forward pass. */
#ifndef CLATTN_OPS_FORWARD_H
#define CLATTN_OPS_FORWARD_H

#include "host/ops/kernel_set.h"

uint64_t forward_workspace(const kernel_set *set, const call *c);

/* An enqueue_fn for a kernel_set. The call has the workspace which forward_workspace asks for. */
clattn_status enqueue_forward(void *owner, chain *ch, const call *c, clattn_error *error);

/* See clattn_forward. `launch` is from read_launch. */
clattn_status run_forward(kernel_set *set, const clattn_args *args, const clattn_launch *launch,
                          clattn_error *error);

/* See clattn_forward_host. */
clattn_status run_forward_from_host(kernel_set *set, const clattn_args *args, clattn_error *error);

#endif
