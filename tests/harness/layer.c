#include "harness/layer.h"

#include "harness/checks.h"

#include <math.h>

const clattn_plan_options plain_options = {.size = sizeof plain_options, PLAIN_LAYER};
const clattn_plan_options featured_options = {.size = sizeof featured_options, FEATURED_LAYER(0)};
const clattn_plan_options training_options = {.size = sizeof training_options,
                                              FEATURED_LAYER(CLATTN_WITH_BACKWARD | CLATTN_WITH_DBIAS)};
const clattn_plan_options serving_options = {.size = sizeof serving_options,
                                             SERVING_LAYER(CLATTN_WITH_DECODE)};

static clattn_plan_options with_defaults(clattn_plan_options o) {
    o.kv_heads = o.kv_heads ? o.kv_heads : o.heads;
    o.value_dim = o.value_dim ? o.value_dim : o.head_dim;
    o.type = o.type ? o.type : CLATTN_F32;
    o.k_type = o.k_type ? o.k_type : o.type;
    o.v_type = o.v_type ? o.v_type : o.k_type;
    o.bias_type = o.bias_type ? o.bias_type : CLATTN_F32;
    return o;
}

void layer_describe(layer *l) {
    l->info = l->decode = l->one_query = l->backward = (clattn_plan_info){.size = sizeof l->info};
    assert_ok(clattn_plan_describe(l->plan, CLATTN_FORWARD_KERNEL, &l->info, &last_error));
    assert_ok(clattn_plan_describe(l->plan, CLATTN_DECODE_KERNEL, &l->decode, &last_error));
    assert_ok(clattn_plan_describe(l->plan, CLATTN_ONE_QUERY_KERNEL, &l->one_query, &last_error));
    assert_ok(clattn_plan_describe(l->plan, CLATTN_BACKWARD_KERNEL, &l->backward, &last_error));
    const clattn_plan_info *tested = *l->backward.kernel ? &l->backward : &l->info;
    l->tile_rows = tested->tile_rows;
    l->tile_keys = tested->tile_keys;
}

layer layer_open(const clattn_device_options *device_options, clattn_plan_options options) {
    options.size = sizeof options;
    layer l = {.options = with_defaults(options)};
    assert_ok(clattn_device_create(device_options, &l.device, &last_error));
    assert_ok(clattn_plan_create(l.device, &options, &l.plan, &last_error));
    layer_describe(&l);
    return l;
}

void layer_close(layer *l) {
    clattn_device_release(l->device);
    clattn_plan_release(l->plan);
    *l = (layer){0};
}

static layer fixture;

int set_up_layer(void **state, clattn_plan_options options) {
    fixture = layer_open(NULL, options);
    *state = &fixture;
    return 0;
}

int set_up_plain_layer(void **state) {
    return set_up_layer(state, plain_options);
}

int set_up_featured_layer(void **state) {
    return set_up_layer(state, featured_options);
}

int set_up_training_layer(void **state) {
    return set_up_layer(state, training_options);
}

int set_up_serving_layer(void **state) {
    return set_up_layer(state, serving_options);
}

int tear_down_layer(void **state) {
    layer_close(&fixture);
    *state = NULL;
    return 0;
}

clattn_device_info describe_device(cl_device_id id) {
    clattn_device_info info = {.size = sizeof info};
    assert_ok(clattn_device_describe(id, &info, &last_error));
    return info;
}

static const struct {
    format format;
    double tolerance; /* if results can have the type, or products round to it */
} types[] = {
    [CLATTN_F32] = {FORMAT_F32, 2e-5},     [CLATTN_F16] = {FORMAT_F16, 2e-3},
    [CLATTN_BF16] = {FORMAT_BF16, 1.6e-2}, [CLATTN_Q8_0] = {FORMAT_Q8_0, 2e-2},
    [CLATTN_Q4_0] = {FORMAT_Q4_0, 0},      [CLATTN_Q4_1] = {FORMAT_Q4_1, 0},
    [CLATTN_Q5_0] = {FORMAT_Q5_0, 0},      [CLATTN_Q5_1] = {FORMAT_Q5_1, 0},
    [CLATTN_IQ4_NL] = {FORMAT_IQ4_NL, 0},  [CLATTN_F8_E4M3] = {FORMAT_F8, 0},
};

format format_of(clattn_type type) {
    return types[type].format;
}

double layer_tolerance(const layer *l, clattn_type stored) {
    const double of_layer = fmax(types[l->options.type].tolerance, types[l->options.compute_type].tolerance);
    return fmax(of_layer, types[stored].tolerance);
}

clattn_type type_in_scores(const layer *l, clattn_type stored) {
    return stored == CLATTN_F32 && l->options.compute_type ? l->options.compute_type : stored;
}
