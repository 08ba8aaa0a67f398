/* A command that ends in an error is never a success, though only its own event shows it. */
#include "drivers/mock.h"
#include "harness/checks.h"
#include "harness/generate.h"
#include "harness/sandbox.h"

/* Makes `call` once as it is, and then with each of its commands failing in turn. */
#define assert_reports_each_failure(call)                                                                    \
    do {                                                                                                     \
        seen.commands = 0;                                                                                   \
        assert_ok(call);                                                                                     \
        assert_int_not_equal(seen.commands, 0);                                                              \
        for (int left = seen.commands; left > 0; left--) {                                                   \
            mock.failing_command = left;                                                                     \
            assert_refused(call, CLATTN_OPENCL_FAILED, "CL_OUT_OF_RESOURCES");                               \
        }                                                                                                    \
    } while (0)

static void check_both_passes(clattn_layout layout) {
    layer l = layer_open(NULL, training_options);
    trial t = complete_trial(&l, (placement){.layout = layout, .on_host = true});
    trial_stage(&t);
    assert_reports_each_failure(clattn_forward_host(l.plan, &t.args, &last_error));
    trial_forward(&t);
    assert_reports_each_failure(clattn_backward_host(l.plan, &t.args, &t.gradients, &last_error));
    trial_backward(&t);
    trial_finish(&t);
    layer_close(&l);
}

static void in_a_launch(void **state) {
    check_both_passes(CLATTN_BHSD);
}

static void in_a_copy(void **state) {
    mock.has_own_memory = true;
    check_both_passes(CLATTN_BHSD);
    check_both_passes(CLATTN_STRIDED);
}

static void in_a_mapping(void **state) {
    mock.type = CL_DEVICE_TYPE_GPU;
    layer l = layer_open(NULL, (clattn_plan_options){PLAIN_LAYER, .kernel = "simple"});
    trial t = trial_new(&l, 1, 3, 5, 1);
    trial_place_all(&t, (placement){.on_host = true});
    trial_stage(&t);
    assert_reports_each_failure(clattn_forward_host(l.plan, &t.args, &last_error));
    trial_forward(&t);
    trial_finish(&t);
    layer_close(&l);
}

/* Far more commands than the library watches at once. */
enum { TOKENS = 12, TOKEN_FLOATS = 4 * 32 };

static clattn_status take_prompt(clattn_cache *cache) {
    static float in[TOKENS * TOKEN_FLOATS], out[TOKENS * TOKEN_FLOATS];
    const clattn_args args = {.size = sizeof args,
                              .batch = 1,
                              .q_len = TOKENS,
                              .kv_len = TOKENS,
                              .q.host = in,
                              .k.host = in,
                              .v.host = in,
                              .out.host = out};
    return clattn_cache_attend_host(cache, &args, &last_error);
}

static clattn_status start_again(clattn_cache *cache) {
    assert_ok(clattn_cache_reset(cache, 0, &last_error));
    const clattn_status status = take_prompt(cache);
    clattn_cache_info info = {.size = sizeof info};
    assert_ok(clattn_cache_describe(cache, 0, &info, NULL));
    assert_int_equal(info.length, status == CLATTN_OK ? TOKENS : 0);
    return status;
}

static void in_a_caches_step(void **state) {
    layer l = layer_open(NULL, serving_options);
    clattn_cache *cache = NULL;
    const clattn_cache_options options = {.size = sizeof options, .batch = 1, .window = 4, .step = 2};
    assert_ok(clattn_cache_create(l.plan, &options, &cache, &last_error));
    assert_reports_each_failure(start_again(cache));
    clattn_cache_release(cache);
    layer_close(&l);
}

static void in_an_append_that_nobody_waited_for(void **state) {
    layer l = layer_open(NULL, serving_options);
    clattn_cache *cache = NULL;
    const clattn_cache_options options = {.size = sizeof options, .batch = 3, .capacity = 9};
    assert_ok(clattn_cache_create(l.plan, &options, &cache, &last_error));
    cl_mem tokens = scratch_buffer(l.device, sizeof(float[3][TOKEN_FLOATS]));
    const clattn_args args = {.size = sizeof args,
                              .batch = 3,
                              .kv_len = 1,
                              .k.buffer = tokens,
                              .v.buffer = tokens,
                              .kv_lens.host = (int32_t[]){0, 1, 1}};
    mock.failing_command = 2; /* after the tables */
    assert_ok(clattn_cache_append(cache, &args, NULL, &last_error));
    for (int b = 1; b <= 2; b++) {
        assert_refused(clattn_cache_append_host(cache, &args, &last_error), CLATTN_OPENCL_FAILED, "reset");
        assert_mentions_number(last_error.message, b);
        assert_ok(clattn_cache_reset(cache, b, &last_error));
    }
    assert_ok(clattn_cache_append_host(cache, &args, &last_error));
    scratch_release(tokens);
    clattn_cache_release(cache);
    layer_close(&l);
}

static void in_the_check_at_first_use_leaves_no_verdict(void **state) {
    const sandbox *box = *state;
    const clattn_plan_options options = {.size = sizeof options, PLAIN_LAYER, .kernel = "simple"};
    clattn_device *device = NULL;
    clattn_plan *plan = NULL;
    assert_ok(clattn_device_create(&box->options, &device, &last_error));
    mock.failing_command = 1;
    assert_refused(clattn_plan_create(device, &options, &plan, &last_error), CLATTN_OPENCL_FAILED,
                   "CL_OUT_OF_RESOURCES");
    seen.launches = 0;
    assert_ok(clattn_plan_create(device, &options, &plan, &last_error));
    assert_int_not_equal(seen.launches, 0);
    clattn_plan_release(plan);
    clattn_device_release(device);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(in_a_launch, reset_mock),
        cmocka_unit_test_teardown(in_a_copy, reset_mock),
        cmocka_unit_test_teardown(in_a_mapping, reset_mock),
        cmocka_unit_test_teardown(in_a_caches_step, reset_mock),
        cmocka_unit_test_teardown(in_an_append_that_nobody_waited_for, reset_mock),
        sandboxed_test(in_the_check_at_first_use_leaves_no_verdict),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
