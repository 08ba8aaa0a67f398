/* Structs that start with their size: a caller built against an older release passes shorter ones. */
#include "harness/checks.h"
#include "harness/fence.h"
#include "harness/generate.h"

#include <string.h>

/* The struct as it was before a field was added. A forbidden page follows it, so any access past its end is
 * fatal. The few pages are left to the end of the process. */
#define OLDER(type, object, first_missing) ((type *)cut_short(&(object), offsetof(type, first_missing)))

static void *cut_short(const void *object, size_t size) {
    assert_int_equal(size % sizeof(size_t), 0);
    return memcpy(fenced_copy(object, size), &size, sizeof size);
}

static void older_devices_and_plans(void **state) {
    const layer *l = *state;
    const clattn_device_options defaults = {0};
    clattn_device *device = NULL;
    assert_ok(clattn_device_create(OLDER(clattn_device_options, defaults, cache_dir), &device, &last_error));
    clattn_device_info *about = OLDER(clattn_device_info, (clattn_device_info){0}, kind);
    assert_ok(clattn_device_describe(clattn_device_id(device), about, &last_error));
    assert_string_equal(about->name, describe_device(clattn_device_id(device)).name);
    assert_int_equal(about->size, offsetof(clattn_device_info, kind));

    clattn_plan *plan = NULL;
    assert_ok(
        clattn_plan_create(device, OLDER(clattn_plan_options, plain_options, kernel), &plan, &last_error));
    clattn_plan_info *info = OLDER(clattn_plan_info, (clattn_plan_info){0}, tile_rows);
    assert_ok(clattn_plan_describe(plan, CLATTN_FORWARD_KERNEL, info, &last_error));
    assert_string_equal(info->kernel, l->info.kernel);
    clattn_plan_release(plan);
    clattn_device_release(device);
}

static const clattn_args *older_args(const trial *t) {
    return OLDER(clattn_args, t->args, dropout);
}

static const clattn_launch *older_launch(void) {
    return OLDER(clattn_launch, (clattn_launch){0}, done);
}

static trial staged(const layer *l, bool on_host) {
    trial t = trial_new(l, 1, 5, 5, 1);
    t.problem.rules.causal = true;
    trial_place_all(&t, (placement){.on_host = on_host});
    trial_stage(&t);
    return t;
}

static void older_calls_that_enqueue(void **state) {
    const layer *l = *state;
    trial t = staged(l, false);
    uint64_t bytes = 0;
    assert_ok(clattn_workspace_size(l->plan, older_args(&t), &bytes, &last_error));
    assert_ok(clattn_summary_size(l->plan, older_args(&t), &bytes, &last_error));
    t.args.summary = scratch_buffer(l->device, bytes);
    assert_ok(clattn_summarise(l->plan, older_args(&t), older_launch(), &last_error));
    assert_ok(clattn_forward(l->plan, older_args(&t), older_launch(), &last_error));

    const clattn_gradients *gradients = OLDER(clattn_gradients, t.gradients, dsinks);
    assert_ok(clattn_backward_workspace_size(l->plan, older_args(&t), gradients, &bytes, &last_error));
    const clattn_launch launch = {.size = sizeof launch, .workspace = scratch_buffer(l->device, bytes)};
    assert_ok(clattn_backward(l->plan, older_args(&t), gradients, &launch, &last_error));
    scratch_release(launch.workspace);
    scratch_release(t.args.summary);
    trial_finish(&t);
}

static void older_calls_on_the_host(void **state) {
    const layer *l = *state;
    trial t = staged(l, true);
    const clattn_args *args = older_args(&t);
    const clattn_gradients *gradients = OLDER(clattn_gradients, t.gradients, dsinks);
    assert_ok(clattn_forward_host(l->plan, args, &last_error));
    assert_ok(clattn_backward_host(l->plan, args, gradients, &last_error));
    assert_ok(clattn_check_result(l->plan, args, NULL, &last_error));
    assert_ok(clattn_check_gradients(l->plan, args, gradients, NULL, &last_error));

    uint64_t pairs = 0;
    clattn_span spans[2];
    assert_ok(clattn_count_pairs(args, &pairs, &last_error));
    assert_int_equal(pairs, 15);
    assert_ok(clattn_visible_keys(args, 0, 2, spans, &last_error));
    assert_int_equal(spans[0].end - spans[0].begin + spans[1].end - spans[1].begin, 3);
    trial_finish(&t);
}

static void older_caches(void **state) {
    layer l = layer_open(NULL, serving_options);
    const clattn_cache_options options = {.batch = 1, .capacity = 9};
    clattn_cache *cache = NULL;
    assert_ok(clattn_cache_create(l.plan, OLDER(clattn_cache_options, options, window), &cache, &last_error));
    trial t = staged(&l, false);
    assert_ok(clattn_cache_attend(cache, OLDER(clattn_args, t.args, q_lens), older_launch(), &last_error));
    clattn_cache_info *info = OLDER(clattn_cache_info, (clattn_cache_info){0}, bytes);
    assert_ok(clattn_cache_describe(cache, 0, info, &last_error));
    assert_int_equal(info->length, 5);
    clattn_cache_release(cache); /* enqueued work runs on */
    trial_finish(&t);
    layer_close(&l);
}

/* A part merged with itself is that part. */
static void older_merges(void **state) {
    clattn_plan_options options = plain_options;
    options.features = CLATTN_WITH_MERGE;
    layer l = layer_open(NULL, options);
    trial t = staged(&l, false);
    trial_run(&t);
    const clattn_tensor out = t.args.out, lse = t.args.lse;
    const clattn_merge_args args = {
        .batch = 1, .q_len = 5, .out_a = out, .lse_a = lse, .out_b = out, .lse_b = lse, .out = out};
    assert_ok(clattn_merge(l.plan, OLDER(clattn_merge_args, args, lse), older_launch(), &last_error));
    clattn_plan_release(l.plan); /* enqueued work runs on */
    l.plan = NULL;
    trial_finish(&t);
    layer_close(&l);
}

/* A search would take long. This one reads its options, and is refused for the last of them. */
static void older_tuning(void **state) {
    const layer *l = *state;
    const clattn_tune_options options = {.length = -1};
    assert_refused(clattn_tune(l->device, OLDER(clattn_plan_options, plain_options, kernel),
                               OLDER(clattn_tune_options, options, candidates), &last_error),
                   CLATTN_INVALID_ARGUMENT, "length");
}

static void a_newer_struct_works_until_it_uses_a_new_field(void **state) {
    trial t = trial_new(*state, 1, 2, 2, 1);
    trial_stage(&t);
    struct {
        clattn_args known;
        uint64_t new_field;
    } newer = {t.args, 1};
    newer.known.size = sizeof newer;
    assert_refused(clattn_forward(t.layer->plan, &newer.known, NULL, &last_error), CLATTN_UNSUPPORTED,
                   "size");
    newer.new_field = 0;
    assert_ok(clattn_forward(t.layer->plan, &newer.known, NULL, &last_error));
    trial_backward(&t);
    trial_finish(&t);
}

static void the_workspace_of_a_newer_gradient_is_not_guessed(void **state) {
    const layer *l = *state;
    const clattn_args args = {.size = sizeof args, .batch = 1, .q_len = 2, .kv_len = 2};
    const struct {
        clattn_gradients known;
        uint64_t new_field;
    } newer = {{.size = sizeof newer}, 1};
    uint64_t bytes = 0;
    assert_refused(clattn_backward_workspace_size(l->plan, &args, &newer.known, &bytes, &last_error),
                   CLATTN_UNSUPPORTED, "gradients.size");
}

static void a_forgotten_size_is_refused(void **state) {
    const layer *l = *state;
    const clattn_status invalid = CLATTN_INVALID_ARGUMENT;
    clattn_device *device = NULL;
    clattn_plan *plan = NULL;
    assert_refused(clattn_device_create(&(clattn_device_options){0}, &device, &last_error), invalid, "size");
    assert_refused(clattn_device_describe(clattn_device_id(l->device), &(clattn_device_info){0}, &last_error),
                   invalid, "size");
    assert_refused(
        clattn_plan_create(l->device, &(clattn_plan_options){.heads = 1, .head_dim = 1}, &plan, &last_error),
        invalid, "size");
    assert_refused(clattn_plan_describe(l->plan, CLATTN_FORWARD_KERNEL, &(clattn_plan_info){0}, &last_error),
                   invalid, "size");

    trial t = trial_new(l, 1, 2, 2, 1);
    trial_stage(&t);
    assert_refused(clattn_forward(l->plan, &t.args, &(clattn_launch){0}, &last_error), invalid, "size");
    t.args.size = 0;
    assert_refused(clattn_forward(l->plan, &t.args, NULL, &last_error), invalid, "size");
    trial_free(&t);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(older_devices_and_plans),
        cmocka_unit_test(older_calls_that_enqueue),
        cmocka_unit_test(older_calls_on_the_host),
        cmocka_unit_test(older_caches),
        cmocka_unit_test(older_merges),
        cmocka_unit_test(older_tuning),
        cmocka_unit_test(a_newer_struct_works_until_it_uses_a_new_field),
        cmocka_unit_test(the_workspace_of_a_newer_gradient_is_not_guessed),
        cmocka_unit_test(a_forgotten_size_is_refused),
    };
    return cmocka_run_group_tests(tests, set_up_training_layer, tear_down_layer);
}
