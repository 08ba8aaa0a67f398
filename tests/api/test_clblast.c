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

static void keys_packed_paged_and_in_rings(void **state) {
    const sequence sequences[] = {{.q_len = 2, .kv_len = 7}, {.q_len = 5, .kv_len = 5}};
    const arrangement arrangements[] = {{.packed_queries = true, .keys = PACKED, .spare = 1},
                                        {.keys = PAGED, .page_size = 3},
                                        {.keys = RING, .ring_slots = 5}};
    for (int n = 0; n < COUNT(arrangements); n++) {
        trial t = trial_of(*state, sequences, COUNT(sequences), n);
        t.problem.rules.window = 2;
        t.arrangement = arrangements[n];
        trial_check(&t);
    }
}

static void enqueueing_needs_a_workspace(void **state) {
    trial t = trial_new(*state, 1, 5, 7, 1);
    trial_stage(&t);
    assert_refused(clattn_forward(t.layer->plan, &t.args, NULL, &last_error), CLATTN_INVALID_ARGUMENT,
                   "workspace");
    const clattn_launch too_small = {.size = sizeof too_small,
                                     .workspace = scratch_buffer(t.layer->device, 4)};
    assert_refused(clattn_forward(t.layer->plan, &t.args, &too_small, &last_error), CLATTN_INVALID_ARGUMENT,
                   "workspace");
    scratch_release(too_small.workspace);
    trial_free(&t);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_names_itself),
        cmocka_unit_test(every_option_at_once),
        cmocka_unit_test(keys_packed_paged_and_in_rings),
        cmocka_unit_test(enqueueing_needs_a_workspace),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down_layer);
}
