/* A kernel that does not build, or gives wrong results, is never used. */
#include "harness/checks.h"
#include "harness/generate.h"
#include "harness/sabotage.h"
#include "harness/sandbox.h"

#include <string.h>

static clattn_plan_info first_choice;

static int find_first_choice(void **state) {
    layer healthy = layer_open(NULL, plain_options);
    first_choice = healthy.info;
    layer_close(&healthy);
    return 0;
}

static void assert_falls_back(sandbox *s) {
    s->warnings[0] = '\0';
    layer l = layer_open(&s->options, plain_options);
    assert_string_not_equal(l.info.kernel, first_choice.kernel);
    assert_mentions(s->warnings, first_choice.kernel);
    trial t = random_trial(&l, 100, 1);
    trial_check(&t);
    layer_close(&l);
}

static void assert_fails_by_name(const sandbox *s, clattn_status status) {
    clattn_device *device = NULL;
    clattn_plan *plan = NULL;
    clattn_plan_options options = plain_options;
    options.kernel = first_choice.kernel;
    assert_ok(clattn_device_create(&s->options, &device, &last_error));
    assert_refused(clattn_plan_create(device, &options, &plan, &last_error), status, first_choice.kernel);
    assert_null(plan);
    clattn_device_release(device);
}

static void a_kernel_that_does_not_build(void **state) {
    sabotage(first_choice.kernel, SYNTAX_ERROR);
    assert_falls_back(*state);
    assert_fails_by_name(*state, CLATTN_BUILD_FAILED);
    assert_mentions(last_error.message, "this"); /* the compiler's own words */
}

static void a_kernel_that_is_wrong(void **state) {
    sabotage(first_choice.kernel, WRONG_RESULT);
    assert_falls_back(*state);
    assert_int_not_equal(sabotaged_builds(), 0);

    /* A new build would now be healthy, so only the cached verdict can reject the kernel. */
    sabotage(first_choice.kernel, NULL);
    assert_falls_back(*state);
    assert_fails_by_name(*state, CLATTN_WRONG_RESULT);
}

/* There is no other to fall back on. The forward kernel is healthy, and must stay in use. */
static void a_backward_kernel_that_is_wrong(void **state) {
    const sandbox *s = *state;
    const bool is_cpu = strcmp(first_choice.kernel, "blocked") == 0;
    clattn_plan_options options = plain_options;
    options.features = CLATTN_WITH_BACKWARD;
    options.backward_tiles = is_cpu ? "keys=48" : "keys=32"; /* or each built-in size would be tried */
    sabotage(first_choice.kernel, NULL);
    layer forward = layer_open(&s->options, plain_options);
    for (int remembered = 0; remembered <= 1; remembered++) {
        sabotage(is_cpu ? "backward_cpu" : "backward_gpu", remembered ? NULL : WRONG_RESULT);
        clattn_plan *plan = NULL;
        assert_refused(clattn_plan_create(forward.device, &options, &plan, &last_error), CLATTN_WRONG_RESULT,
                       is_cpu ? "backward:cpu" : "backward:gpu");
        assert_null(plan);
    }
    layer_close(&forward);
    forward = layer_open(&s->options, plain_options);
    assert_string_equal(forward.info.kernel, first_choice.kernel);
    layer_close(&forward);
}

static clattn_status plan_and_cache(clattn_device *device, uint32_t features) {
    const clattn_plan_options options = {
        .size = sizeof options, PLAIN_LAYER, .kernel = "simple", .features = features};
    clattn_plan *plan = NULL;
    clattn_cache *cache = NULL;
    clattn_status status = clattn_plan_create(device, &options, &plan, &last_error);
    if (status == CLATTN_OK)
        status = clattn_cache_create(
            plan, &(clattn_cache_options){.size = sizeof(clattn_cache_options), .batch = 1, .capacity = 9},
            &cache, &last_error);
    clattn_cache_release(cache);
    clattn_plan_release(plan);
    return status;
}

static void a_small_kernel_that_is_wrong(void **state) {
    const struct {
        const char *name;
        uint32_t feature;
    } kernels[] = {{"append", 0},
                   {"merge", CLATTN_WITH_MERGE},
                   {"weights", CLATTN_WITH_WEIGHTS},
                   {"drafts", CLATTN_WITH_DRAFTS},
                   {"dbias", CLATTN_WITH_DBIAS | CLATTN_WITH_BIAS | CLATTN_WITH_BACKWARD}};
    clattn_device *device = NULL;
    assert_ok(clattn_device_create(&((sandbox *)*state)->options, &device, &last_error));
    for (int n = 0; n < COUNT(kernels); n++)
        for (int remembered = 0; remembered <= 1; remembered++) {
            sabotage(kernels[n].name, remembered ? NULL : WRONG_RESULT);
            assert_refused(plan_and_cache(device, kernels[n].feature), CLATTN_WRONG_RESULT, kernels[n].name);
        }
    clattn_device_release(device);
}

/* Each edit spoils one way to store sequences, and leaves the others right. */
static void a_kernel_that_is_wrong_for_one_storage(void **state) {
    const char *const edits[][2] = {{"else if (ring && ", "else if (!1 && "},
                                    {"if (tables->cu_kv) {", "if (false) {"}};
    const clattn_plan_options options = {
        .size = sizeof options, PLAIN_LAYER, .kernel = "simple", .features = ALL_STORES};
    const sandbox *s = *state;
    for (int n = 0; n < COUNT(edits); n++) {
        clattn_device_options uncached = s->options;
        uncached.cache_dir = "";
        clattn_device *device = NULL;
        clattn_plan *plan = NULL;
        assert_ok(clattn_device_create(&uncached, &device, &last_error));
        sabotage_by_edit("simple", edits[n][0], edits[n][1]);
        assert_refused(clattn_plan_create(device, &options, &plan, &last_error), CLATTN_WRONG_RESULT,
                       "simple");
        clattn_device_release(device);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        sandboxed_test(a_kernel_that_does_not_build),           sandboxed_test(a_kernel_that_is_wrong),
        sandboxed_test(a_backward_kernel_that_is_wrong),        sandboxed_test(a_small_kernel_that_is_wrong),
        sandboxed_test(a_kernel_that_is_wrong_for_one_storage),
    };
    return cmocka_run_group_tests(tests, find_first_choice, NULL);
}
