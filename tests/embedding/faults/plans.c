#include "embedding/faults/groups.h"
#include "embedding/support/builds.h"
#include "embedding/support/files.h"
#include "embedding/support/sweep.h"
#include "harness/generate.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void empty_the_cache(const sandbox *box) {
    sandbox_visit_files(box, remove_file);
    remove(sandbox_path(box, "kernels").text);
}

/* A fault must not leave a plan with another kernel than it would have had. */
static void assert_is_like(const layer *model, clattn_plan *plan) {
    layer l = *model;
    l.plan = plan;
    layer_describe(&l);
    assert_string_equal(l.info.kernel, model->info.kernel);
    assert_string_equal(l.info.tiles, model->info.tiles);
    assert_string_equal(l.decode.kernel, model->decode.kernel);
    assert_string_equal(l.backward.tiles, model->backward.tiles);
    trial t = trial_new(&l, 1, 3, 5, 1);
    trial_check(&t);
}

static void sweep_plan(const sandbox *box, clattn_plan_options options, bool from_source) {
    layer model = layer_open(&box->options, options);
    for (sweep s = {.forgiven = BUILDING, .device = model.device}; next_fault(&s);) {
        if (from_source)
            empty_the_cache(box);
        clattn_plan *plan = model.plan;
        if (fails_under_fault(&s, clattn_plan_create(model.device, &options, &plan, &last_error)))
            assert_null(plan);
        else
            assert_is_like(&model, plan);
        clattn_plan_release(plan);
    }
    forget_builds();
    layer_close(&model);
}

/* The check is the same for every kernel, and smallest for this one. */
static void compiling_and_checking(void **state) {
    clattn_plan_options options = featured_options;
    options.kernel = "simple";
    sweep_plan(*state, options, true);
}

static void compiling_and_checking_a_backward_pass(void **state) {
    clattn_plan_options options = plain_options;
    options.kernel = "simple";
    options.features = CLATTN_WITH_BACKWARD;
    options.backward_tiles = "rows=4 keys=4 lanes=4 vectors=1 block=4";
    sweep_plan(*state, options, true);
}

static void loading_several_kernels(void **state) {
    clattn_plan_options options = serving_options;
    options.features |= CLATTN_WITH_MERGE;
    sweep_plan(*state, options, false);
}

/* Yields success for the refusal that is due. */
static clattn_status plan_with_a_bad_mask_fn(clattn_device *device) {
    clattn_plan_options options = plain_options;
    options.mask_fn = "j <= no_such_variable";
    clattn_plan *plan = NULL;
    const clattn_status status = clattn_plan_create(device, &options, &plan, &last_error);
    assert_int_not_equal(status, CLATTN_OK);
    assert_null(plan);
    return status == CLATTN_INVALID_ARGUMENT ? CLATTN_OK : status;
}

static void reporting_a_compilers_error(void **state) {
    clattn_device *device = NULL;
    assert_ok(clattn_device_create(&((sandbox *)*state)->options, &device, &last_error));
    for (sweep s = {.forgiven = "malloc strdup open faccessat clGetProgramBuildInfo"}; next_fault(&s);)
        assert_survives(&s, plan_with_a_bad_mask_fn(device));
    forget_builds();
    clattn_device_release(device);
}

static void starting_a_search(void **state) {
    enum { INTO_THE_SECOND_TIMED_CALL = 110 }; /* the others are all alike */
    layer l = layer_open(&((sandbox *)*state)->options, plain_options);
    for (sweep s = {.forgiven = BUILDING, .device = l.device, .limit = INTO_THE_SECOND_TIMED_CALL};
         next_fault(&s);)
        fails_under_fault(&s, tune_briefly(l.device, &plain_options, NULL, &last_error));
    forget_builds();
    layer_close(&l);
}

static sweep saving;

static void arm_for_saving(void) {
    arm_fault(saving.fault);
}

/* A failed write is what a full disk gives. */
static void saving_a_search_keeps_the_earlier_file_whole(void **state) {
    const sandbox *box = *state;
    const char earlier[] = "clattn tuning 1\nAnother device | tiled | f16 f16 f16 64 64 | rows=64\n";
    layer l = layer_open(&box->options, plain_options);
    const path file = tuning_path(box);
    assert_ok(tune_briefly(l.device, &plain_options, NULL, &last_error));
    for (saving = (sweep){.forgiven = BUILDING, .device = l.device}; next_fault(&saving);) {
        write_text(file.text, earlier);
        const int files = sandbox_visit_files(box, NULL);
        if (judge(&saving, tune_briefly(l.device, &plain_options, arm_for_saving, &last_error))) {
            assert_file_holds(file.text, earlier);
        } else {
            file_contents saved = file_read(file.text);
            assert_ptr_equal(strstr(saved.bytes, earlier), saved.bytes);
            assert_non_null(strstr(saved.bytes, l.info.tiles));
            free(saved.bytes);
        }
        if (saving.fault.lasts) /* removing the unfinished file failed too */
            remove(sandbox_path(box, "tuning.txt.0.part").text);
        assert_int_equal(sandbox_visit_files(box, NULL), files);
    }
    layer_close(&l);
}

int test_plans(void) {
    const struct CMUnitTest tests[] = {
        sandboxed_test(compiling_and_checking),  sandboxed_test(compiling_and_checking_a_backward_pass),
        sandboxed_test(loading_several_kernels), sandboxed_test(reporting_a_compilers_error),
        sandboxed_test(starting_a_search),       sandboxed_test(saving_a_search_keeps_the_earlier_file_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
