/* What a plan is compiled for, checked and with its defaults filled in. */
#ifndef CLATTN_ARGS_LAYER_H
#define CLATTN_ARGS_LAYER_H

#include <clattn/plan.h>

#include "host/core/error.h"

typedef struct layer {
    int heads, kv_heads, head_dim, value_dim;
    clattn_type type, k_type, v_type, bias_type;
    clattn_type compute_type; /* 0 unless the caller names one */
    uint32_t features;
    const char *mask_fn; /* or NULL */
} layer;

clattn_status describe_layer(const clattn_plan_options *options, layer *l, clattn_error *error);

/* The query heads that share a KV head. */
static inline int gqa_group_of(const layer *l) {
    return l->heads / l->kv_heads;
}

/* Whether the compute type lets a kernel round weights to `type`, which is the queries' and 16 bits wide. */
bool allows_weights_in(const layer *l, clattn_type type);

bool allows_dense_rules(const layer *l);

/* `user` is the argument or the function that needs it. */
clattn_status require_feature(const layer *l, uint32_t feature, const char *user, clattn_error *error);

#endif
