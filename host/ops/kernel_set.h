/* The kernels that serve a layer's calls: a plan's, or one that is being checked or timed. */
#ifndef CLATTN_OPS_KERNEL_SET_H
#define CLATTN_OPS_KERNEL_SET_H

#include "host/runtime/kernel.h"

/* A kernel that the layer's features do not ask for is NULL. */
typedef struct kernel_set {
    clattn_device *device;
    layer layer;
    compiled_kernel *forward;
    compiled_kernel *decode;    /* split-KV, for sequences with few queries, if that is another kernel */
    compiled_kernel *one_query; /* it takes the sequences of one query from `decode` */
    compiled_kernel *backward;
    compiled_kernel *merge, *weights, *drafts, *dbias;
} kernel_set;

/* A family's kernel, to run one pass by itself. */
static inline kernel_set kernel_alone(compiled_kernel *k) {
    const bool backward = k->family->differentiates;
    return (kernel_set){.device = k->device,
                        .layer = k->layer,
                        .forward = backward ? NULL : k,
                        .backward = backward ? k : NULL};
}

/* Whether the kernel for many queries runs. Each sequence's own length decides which serves it. */
static inline bool needs_forward_kernel(const kernel_set *set, const call *c) {
    return !set->decode || c->args.q_len > set->decode->recipe.few;
}

#endif
