/* A device and a plan on it, with what a test needs to know about them. */
#ifndef HARNESS_LAYER_H
#define HARNESS_LAYER_H

#include "oracle/formats.h"
#include "oracle/mask_fn.h"

#include <clattn/clattn.h>

enum {
    ALL_STORES = CLATTN_WITH_PAGES | CLATTN_WITH_RING,
    ALL_FEATURES = CLATTN_WITH_SOFTCAP | CLATTN_WITH_ALIBI | CLATTN_WITH_MASK | CLATTN_WITH_BIAS |
                   CLATTN_WITH_BIAS_SCALES | ALL_STORES | CLATTN_WITH_DROPOUT | CLATTN_WITH_WEIGHTS |
                   CLATTN_WITH_DRAFTS
};

/* Most tests share these layers, so that few kernels are compiled. */
#define PLAIN_LAYER .heads = 2, .head_dim = 16
#define FEATURED_LAYER(more_features)                                                                        \
    .heads = 4, .kv_heads = 2, .head_dim = 64, .features = ALL_FEATURES | (more_features),                   \
    .mask_fn = STEERED_MASK_FN
#define SERVING_LAYER(more_features)                                                                         \
    .heads = 4, .kv_heads = 2, .head_dim = 32, .features = CLATTN_WITH_RING | (more_features)

/* For tests that are not about a kernel. The third is the second with a backward pass, and the last has a
 * decode kernel. */
extern const clattn_plan_options plain_options, featured_options, training_options, serving_options;

typedef struct layer {
    clattn_device *device;
    clattn_plan *plan;
    clattn_plan_options options;                        /* with the documented defaults filled in */
    clattn_plan_info info, decode, one_query, backward; /* its kernels: `info` is the forward one */
    int tile_rows, tile_keys; /* of the backward kernel if there is one, else of the forward one */
} layer;

/* `device_options` may be NULL, which honours CLATTN_DEVICE. */
layer layer_open(const clattn_device_options *device_options, clattn_plan_options options);
void layer_close(layer *l);

/* Fills in what `l` says of its plan's kernels. */
void layer_describe(layer *l);

/* Set-ups and a tear-down for cmocka, whose state is then a layer. */
int set_up_layer(void **state, clattn_plan_options options);
int set_up_plain_layer(void **state);
int set_up_featured_layer(void **state);
int set_up_training_layer(void **state);
int set_up_serving_layer(void **state);
int tear_down_layer(void **state);

clattn_device_info describe_device(cl_device_id id);

format format_of(clattn_type type);

/* The largest error allowed in an output, as a share of the largest expected magnitude: that of the coarsest
 * of the type it is stored in, the queries' and the compute type. The oracle sees K and V as stored, so their
 * types add none. */
double layer_tolerance(const layer *l, clattn_type stored);

/* The type whose values a test gives Q or K, so that the compute type moves no score, however large. */
clattn_type type_in_scores(const layer *l, clattn_type stored);

#endif
