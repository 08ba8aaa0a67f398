/* Mali's driver allows a kernel with many registers 128 or 64 work-items, whatever the device can have. */
#include "drivers/mock.h"
#include "harness/checks.h"
#include "harness/generate.h"
#include "harness/sandbox.h"

#include <stdlib.h>
#include <string.h>

static int items_of(const char *tiles) {
    return (int)strtol(strstr(tiles, "items=") + strlen("items="), NULL, 10);
}

static int pose_as_mali(void **state) {
    mock = (habits){.type = CL_DEVICE_TYPE_GPU, .extensions = "", .vendor = "ARM", .kernel_limit = 64};
    return 0;
}

static void check_and_close(layer *l, int q_len) {
    trial t = trial_new(l, 2, q_len, 90, 1);
    t.problem.rules.window = 50;
    trial_check(&t);
    layer_close(l);
}

static void the_chosen_kernels_shrink(void **state) {
    const clattn_plan_options options = {PLAIN_LAYER, .features = CLATTN_WITH_DECODE};
    layer l = layer_open(NULL, options);
    assert_string_equal(l.info.kernel, "tiled");
    assert_int_equal(items_of(l.info.tiles), 64);
    assert_string_equal(l.decode.kernel, "decode:tiled");
    assert_int_equal(items_of(l.decode.tiles), 64);
    assert_string_equal(l.one_query.kernel, "decode:gpu");
    assert_int_equal(items_of(l.one_query.tiles), 64);
    check_and_close(&l, 2);

    /* The binary that was too large is kept as well, so finding that out again compiles nothing. */
    seen.builds = 0;
    l = layer_open(NULL, options);
    assert_int_equal(seen.builds, 0);
    check_and_close(&l, 70);
}

static void a_named_kernel_and_its_backward_pass_shrink(void **state) {
    layer l = layer_open(
        NULL, (clattn_plan_options){PLAIN_LAYER, .kernel = "tiled", .features = CLATTN_WITH_BACKWARD});
    assert_int_equal(items_of(l.info.tiles), 64);
    assert_int_equal(items_of(l.backward.tiles), 64);
    check_and_close(&l, 70);
}

static void the_small_kernels_shrink(void **state) {
    mock.kernel_limit = 16;
    layer l = layer_open(
        NULL, (clattn_plan_options){PLAIN_LAYER, .kernel = "simple", .features = CLATTN_WITH_MERGE});
    assert_string_equal(l.info.tiles, "rows=16");
    assert_ok(clattn_merge_host(l.plan,
                                &(clattn_merge_args){.size = sizeof(clattn_merge_args),
                                                     .batch = 1,
                                                     .q_len = 1,
                                                     .out_a.host = (float[32]){0},
                                                     .lse_a.host = (float[2]){0},
                                                     .out_b.host = (float[32]){0},
                                                     .lse_b.host = (float[2]){0},
                                                     .out.host = (float[32]){0}},
                                &last_error));
    check_and_close(&l, 20);
}

static void tiles_that_were_asked_for_are_refused(void **state) {
    const clattn_plan_options options = {
        .size = sizeof options, PLAIN_LAYER, .kernel = "tiled", .tiles = "items=256"};
    clattn_device *device = NULL;
    clattn_plan *plan = NULL;
    assert_ok(clattn_device_create(NULL, &device, &last_error));
    assert_refused(clattn_plan_create(device, &options, &plan, &last_error), CLATTN_UNSUPPORTED,
                   "work-items");
    assert_mentions_number(last_error.message, 64);
    clattn_device_release(device);
}

static bool expect_to_fit(void *steps, const clattn_tune_step *step) {
    assert_null(step->rejection);
    assert_in_range(items_of(step->tiles), 1, 64);
    ++*(int *)steps;
    return true;
}

static void tuning_starts_from_the_shrunken_tiles(void **state) {
    const sandbox *box = *state;
    pose_as_mali(NULL);
    int steps = 0;
    const clattn_tune_options options = {.size = sizeof options,
                                         .batch = 1,
                                         .length = 64,
                                         .candidates = 1,
                                         .progress = expect_to_fit,
                                         .progress_user = &steps};
    clattn_device *device = NULL;
    assert_ok(clattn_device_create(&box->options, &device, &last_error));
    assert_ok(clattn_tune(device, &plain_options, &options, &last_error));
    clattn_device_release(device);
    assert_int_equal(steps, 1);

    layer l = layer_open(&box->options, plain_options);
    assert_true(l.info.tuned);
    check_and_close(&l, 70);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(the_chosen_kernels_shrink, pose_as_mali),
        cmocka_unit_test_setup(a_named_kernel_and_its_backward_pass_shrink, pose_as_mali),
        cmocka_unit_test_setup(the_small_kernels_shrink, pose_as_mali),
        cmocka_unit_test_setup(tiles_that_were_asked_for_are_refused, pose_as_mali),
        sandboxed_test(tuning_starts_from_the_shrunken_tiles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
