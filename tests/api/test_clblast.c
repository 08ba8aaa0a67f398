/* The unfused path. CLBlast compiles for many seconds, so there is one plan and the problems are tiny. */
#include "harness/checks.h"
#include "harness/generate.h"

#include <clattn/clblast.h>

static int set_up(void **state) {
    clattn_plan_options options = featured_options;
    options.backend = clattn_clblast_backend();
    return set_up_layer(state, options);
}

static void it_names_itself(void **state) {
    const layer *l = *state;
    assert_string_equal(l->info.kernel, "clblast");
}

static void every_option_at_once(void **state) {
    trial in_buffers = complete_trial(*state, (placement){0});
    trial_check(&in_buffers);
    trial on_host = complete_trial(*state, (placement){.layout = CLATTN_STRIDED, .on_host = true});
    on_host.problem.rules.window = 2;
    trial_check(&on_host);
}

static void enqueueing_needs_a_workspace(void **state) {
    trial t = trial_new(*state, 1, 5, 7, 1);
    trial_stage(&t);
    assert_refused(clattn_forward(t.layer->plan, &t.args, NULL, &last_error), CLATTN_INVALID_ARGUMENT,
                   "workspace");
    const clattn_launch too_small = {.size = sizeof too_small,
                                     .workspace = clCreateBuffer(clattn_device_context(t.layer->device),
                                                                 CL_MEM_READ_WRITE, 4, NULL, NULL)};
    assert_refused(clattn_forward(t.layer->plan, &t.args, &too_small, &last_error), CLATTN_INVALID_ARGUMENT,
                   "workspace");
    assert_cl(clReleaseMemObject(too_small.workspace));
    trial_free(&t);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_names_itself),
        cmocka_unit_test(every_option_at_once),
        cmocka_unit_test(enqueueing_needs_a_workspace),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down_layer);
}
