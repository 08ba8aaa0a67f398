/* What training refuses, each time with a sentence that names the cause, and with nothing written. */
#include "harness/checks.h"
#include "harness/generate.h"

#include <math.h>

/* Valid calls with every operand present, of which each test spoils one argument at a time. */
static trial in_buffers, on_host;
static clattn_launch launch;

static void prepare(trial *t, const layer *l, placement where) {
    *t = complete_trial(l, where);
    t->problem.with_weights = true;
    add_dropout(t, 0.25F);
    trial_stage(t);
    trial_forward(t);
}

static int set_up(void **state) {
    set_up_training_layer(state);
    const layer *l = *state;
    prepare(&in_buffers, l, (placement){.unguarded = true});
    prepare(&on_host, l, (placement){.on_host = true});
    uint64_t bytes = 0;
    assert_ok(clattn_backward_workspace_size(l->plan, &in_buffers.args, &in_buffers.gradients, &bytes,
                                             &last_error));
    launch = (clattn_launch){.size = sizeof launch, .workspace = scratch_buffer(l->device, bytes)};
    return 0;
}

static int tear_down(void **state) {
    scratch_release(launch.workspace);
    trial_free(&in_buffers);
    trial_free(&on_host);
    return tear_down_layer(state);
}

static const clattn_status invalid = CLATTN_INVALID_ARGUMENT;

static clattn_status backward(const trial *t) {
    return t->args.q.host ? clattn_backward_host(t->layer->plan, &t->args, &t->gradients, &last_error)
                          : clattn_backward(t->layer->plan, &t->args, &t->gradients, &launch, &last_error);
}

static clattn_status forward(const trial *t) {
    return t->args.q.host ? clattn_forward_host(t->layer->plan, &t->args, &last_error)
                          : clattn_forward(t->layer->plan, &t->args, NULL, &last_error);
}

/* `change` is an assignment to `t`, a copy of a valid trial. */
#define assert_refuses(call, base, change, name)                                                             \
    do {                                                                                                     \
        trial t = base;                                                                                      \
        change;                                                                                              \
        assert_refused(call(&t), invalid, name);                                                             \
    } while (0)

#define assert_both_refuse(call, change, name)                                                               \
    do {                                                                                                     \
        assert_refuses(call, in_buffers, change, name);                                                      \
        assert_refuses(call, on_host, change, name);                                                         \
    } while (0)

static void bad_dbias(void **state) {
    assert_both_refuse(backward, (t.args.bias = (clattn_tensor){0}, t.args.bias_scales = (clattn_array){0}),
                       "dbias is given without bias");
    assert_both_refuse(
        backward, (t.gradients.dbias.layout = CLATTN_STRIDED, t.gradients.dbias.row_stride = 4), "dbias");
    clattn_plan_options options = plain_options;
    options.features = CLATTN_WITH_DBIAS | CLATTN_WITH_BIAS;
    assert_refused(
        clattn_plan_query(on_host.layer->device, &options, CLATTN_FORWARD_KERNEL, NULL, &last_error), invalid,
        "CLATTN_WITH_BACKWARD");
}

static void missing_arguments(void **state) {
    clattn_plan *plan = on_host.layer->plan;
    const clattn_args *args = &in_buffers.args;
    const clattn_gradients *gradients = &in_buffers.gradients;
    uint64_t bytes = 0;
    assert_refused(clattn_backward(NULL, args, gradients, &launch, &last_error), invalid, "plan");
    assert_refused(clattn_backward(plan, NULL, gradients, &launch, &last_error), invalid, "args");
    assert_refused(clattn_backward(plan, args, NULL, &launch, &last_error), invalid, "gradients");
    assert_refused(clattn_backward_host(NULL, args, gradients, &last_error), invalid, "plan");
    assert_refused(clattn_backward_host(plan, NULL, gradients, &last_error), invalid, "args");
    assert_refused(clattn_backward_host(plan, args, NULL, &last_error), invalid, "gradients");
    assert_refused(clattn_backward_workspace_size(NULL, args, gradients, &bytes, &last_error), invalid,
                   "plan");
    assert_refused(clattn_backward_workspace_size(plan, NULL, gradients, &bytes, &last_error), invalid,
                   "args");
    assert_refused(clattn_backward_workspace_size(plan, args, gradients, NULL, &last_error), invalid,
                   "bytes");
    assert_both_refuse(backward, t.gradients.size = 0, "size");
}

static void missing_tensors(void **state) {
    const operand needed[] = {K, V, OUT, LSE, DOUT, DQ, DK, DV};
    for (int n = 0; n < COUNT(needed); n++)
        assert_both_refuse(backward, *trial_tensor(&t, needed[n]) = (clattn_tensor){0},
                           operand_names[needed[n]]);
    assert_both_refuse(backward, t.args.sinks = (clattn_array){0}, "dsinks");
}

/* The buffers end exactly where their views do. */
static void bad_views(void **state) {
    for (operand n = DOUT; n <= DV; n++) {
        assert_refuses(backward, in_buffers, trial_tensor(&t, n)->offset += 4, operand_names[n]);
        assert_refuses(backward, in_buffers, *trial_tensor(&t, n) = *trial_tensor(&on_host, n),
                       operand_names[n]);
    }
    assert_refuses(backward, in_buffers, t.gradients.dsinks.offset += 4, "dsinks");
    assert_refuses(backward, in_buffers, t.args.lse.offset += 4, "lse");
    assert_refuses(forward, in_buffers, t.args.weights.offset += 4, "weights");

    /* With strides of 0, all rows would be in one place. */
    for (operand n = DQ; n <= DV; n++)
        assert_both_refuse(backward, trial_tensor(&t, n)->layout = CLATTN_STRIDED, operand_names[n]);
    assert_both_refuse(forward, t.args.weights.layout = CLATTN_STRIDED, "weights");
}

static void the_workspace_must_be_there_and_whole(void **state) {
    const layer *l = *state;
    const trial *t = &in_buffers;
    uint64_t bytes = 0;
    assert_ok(clattn_backward_workspace_size(l->plan, &t->args, &t->gradients, &bytes, &last_error));
    assert_refused(clattn_backward(l->plan, &t->args, &t->gradients, NULL, &last_error), invalid,
                   "workspace");
    const clattn_launch small = {.size = sizeof small, .workspace = scratch_buffer(l->device, bytes - 1)};
    assert_refused(clattn_backward(l->plan, &t->args, &t->gradients, &small, &last_error), invalid,
                   "workspace");
    assert_mentions_number(last_error.message, bytes);
    scratch_release(small.workspace);
}

static void the_workspace_is_linear_in_the_length(void **state) {
    uint64_t bytes[2];
    for (int n = 0; n < COUNT(bytes); n++) {
        const int length = n ? 1 << 20 : 1 << 14;
        const clattn_args args = {.size = sizeof args, .batch = 1, .q_len = length, .kv_len = length};
        assert_ok(clattn_backward_workspace_size(on_host.layer->plan, &args, NULL, &bytes[n], &last_error));
    }
    assert_in_range(bytes[1], 0, 65 * bytes[0]);
}

static void bad_dropout(void **state) {
    const float chances[] = {-0.1F, 1, 1.5F, NAN, INFINITY};
    for (int n = 0; n < COUNT(chances); n++) {
        assert_both_refuse(forward, t.args.dropout = chances[n], "dropout");
        assert_both_refuse(backward, t.args.dropout = chances[n], "dropout");
    }
}

/* The calls have 5 queries and 7 keys. */
static void bad_drafts(void **state) {
    const int32_t steps[] = {-1, 2, INT32_MAX};
    for (int n = 0; n < COUNT(steps); n++) {
        assert_both_refuse(forward, t.args.draft_steps = steps[n], "draft_steps");
        assert_both_refuse(backward, t.args.draft_steps = steps[n], "draft_steps");
    }
    assert_refuses(forward, on_host, t.args.draft_steps = 1, "kv_lens"); /* which reach into the drafts */
}

static trial small_trial(const layer *l, arrangement a) {
    trial t = trial_new(l, 1, 2, 6, 1);
    t.arrangement = a;
    trial_place_all(&t, (placement){.on_host = true});
    trial_stage(&t);
    return t;
}

static void weights_and_drafts_need_lse(void **state) {
    assert_both_refuse(forward, t.args.lse = (clattn_tensor){0}, "lse");
    trial plain = small_trial(*state, (arrangement){0});
    assert_refuses(forward, plain, (t.args.draft_steps = 1, t.args.lse = (clattn_tensor){0}), "lse");
    trial_free(&plain);
}

static const arrangement paging = {.keys = PAGED, .page_size = 2}, rings = {.keys = RING, .ring_slots = 6};

static void drafts_are_for_padded_storage(void **state) {
    const arrangement others[] = {{.packed_queries = true}, {.keys = PACKED}, paging, rings};
    for (int n = 0; n < COUNT(others); n++) {
        trial t = small_trial(*state, others[n]);
        t.args.draft_steps = 1;
        assert_refused(forward(&t), invalid, "draft_steps");
        trial_free(&t);
    }
}

static void caches_have_no_gradient(void **state) {
    trial paged = small_trial(*state, paging), in_rings = small_trial(*state, rings);
    assert_refused(backward(&paged), CLATTN_UNSUPPORTED, "page_table");
    assert_refused(backward(&in_rings), CLATTN_UNSUPPORTED, "ring_slots");
    trial_free(&paged);
    trial_free(&in_rings);
}

static void assert_plan_refused(clattn_plan_options options, clattn_status status, const char *name) {
    clattn_plan *plan = NULL;
    assert_refused(clattn_plan_create(on_host.layer->device, &options, &plan, &last_error), status, name);
    assert_null(plan);
}

static void bad_plans(void **state) {
    clattn_plan_options options = training_options;
    options.k_type = CLATTN_Q8_0;
    assert_plan_refused(options, CLATTN_UNSUPPORTED, "quantised");
    options.k_type = CLATTN_F32;
    options.v_type = CLATTN_Q4_0;
    assert_plan_refused(options, CLATTN_UNSUPPORTED, "quantised");

    options = training_options;
    options.backward_tiles = "colour=8";
    assert_plan_refused(options, invalid, "backward_tiles has 'colour=8'");
    options.backward_tiles = "rows=7";
    assert_plan_refused(options, invalid, "backward_tiles 'rows=7");
    options = plain_options;
    options.backward_tiles = on_host.layer->backward.tiles;
    assert_plan_refused(options, invalid, "CLATTN_WITH_BACKWARD");
}

static void features_that_the_plan_lacks(void **state) {
    layer plain = layer_open(NULL, plain_options);
    assert_string_equal(plain.backward.kernel, "");
    trial base = small_trial(&plain, (arrangement){0});
    assert_refuses(forward, base, t.args.dropout = 0.5F, "CLATTN_WITH_DROPOUT");
    assert_refuses(forward, base, t.args.draft_steps = 1, "CLATTN_WITH_DRAFTS");
    assert_refuses(forward, base, t.args.weights = on_host.args.weights, "CLATTN_WITH_WEIGHTS");
    assert_refuses(backward, base, t.gradients = on_host.gradients, "CLATTN_WITH_BACKWARD");
    uint64_t bytes = 0;
    assert_refused(clattn_backward_workspace_size(plain.plan, &base.args, NULL, &bytes, &last_error), invalid,
                   "CLATTN_WITH_BACKWARD");
    trial_free(&base);
    layer_close(&plain);
}

/* Runs last: the refused calls wrote nothing, and were refused for the changes alone. */
static void the_unchanged_calls_work(void **state) {
    trial *trials[] = {&in_buffers, &on_host};
    for (int n = 0; n < COUNT(trials); n++) {
        trial *t = trials[n];
        trial_read_back(t);
        for (operand gradient = DQ; gradient <= DSINKS; gradient++)
            assert_true(isnan(result_tensor(&t->got, gradient)->values[0]));
        t->args.weights.layout = (clattn_layout)99; /* which the backward pass does not look at */
        assert_ok(backward(t));
        trial_finish(t);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(missing_arguments),
        cmocka_unit_test(missing_tensors),
        cmocka_unit_test(bad_views),
        cmocka_unit_test(the_workspace_must_be_there_and_whole),
        cmocka_unit_test(the_workspace_is_linear_in_the_length),
        cmocka_unit_test(bad_dbias),
        cmocka_unit_test(bad_dropout),
        cmocka_unit_test(bad_drafts),
        cmocka_unit_test(weights_and_drafts_need_lse),
        cmocka_unit_test(drafts_are_for_padded_storage),
        cmocka_unit_test(caches_have_no_gradient),
        cmocka_unit_test(bad_plans),
        cmocka_unit_test(features_that_the_plan_lacks),
        cmocka_unit_test(the_unchanged_calls_work),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
