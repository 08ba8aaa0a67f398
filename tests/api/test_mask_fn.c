/* Programmable masks and summaries, from the caller's side. The kernels' own tests check their results. */
#include "harness/checks.h"
#include "harness/generate.h"

#include <stdlib.h>
#include <string.h>

static const clattn_status invalid = CLATTN_INVALID_ARGUMENT;

static void an_expression_that_does_not_compile(void **state) {
    const layer *l = *state;
    clattn_plan_options options = plain_options;
    options.mask_fn = "j <= no_such_variable";
    clattn_plan *plan = NULL;
    assert_refused(clattn_plan_create(l->device, &options, &plan, &last_error), invalid, "mask_fn");
    assert_mentions(last_error.message, "undeclared"); /* the compiler's word */
    assert_mentions(last_error.message, "no_such_variable");
    assert_null(plan);
}

static void assert_pairs_match(const trial *t, const uint8_t *visible) {
    const problem *p = &t->problem;
    for (int b = 0; b < p->q.batch; b++)
        for (int head = 0; head < p->q.heads; head++)
            for (int query = 0; query < p->q.rows; query++)
                for (int slot = 0; slot < p->k.rows; slot++, visible++)
                    if (*visible != oracle_sees(p, b, head, query, slot))
                        fail_with("seed %d: pair [%d, %d, %d, %d] is %d", (int)t->seed, b, head, query, slot,
                                  *visible);
}

static void visible_pairs_obey_every_rule(void **state) {
    for (int seed = 0; seed < 60; seed++) {
        trial t = random_trial(*state, 40, seed);
        trial_stage(&t);
        t.args.q = t.args.k = t.args.v = t.args.out = t.args.lse = (clattn_tensor){0};
        size_t size = (size_t)t.args.batch * t.problem.q.heads * t.args.q_len * t.args.kv_len;
        uint8_t *visible = malloc(size);
        if (!visible)
            fail_with("cannot allocate %zu bytes", size);
        memset(visible, 0xff, size);
        assert_ok(clattn_visible_pairs(t.layer->plan, &t.args, visible, &last_error));
        assert_pairs_match(&t, visible);
        free(visible);
        trial_free(&t);
    }
}

static void a_summary_must_be_there_and_whole(void **state) {
    const layer *l = *state;
    trial t = trial_new(l, 2, 300, 300, 1);
    add_documents(&t, 100);
    trial_stage(&t);
    uint64_t bytes = 0;
    assert_ok(clattn_summary_size(l->plan, &t.args, &bytes, &last_error));
    assert_refused(clattn_summarise(l->plan, &t.args, NULL, &last_error), invalid, "summary");
    t.args.summary = scratch_buffer(l->device, bytes - 1);
    assert_refused(clattn_summarise(l->plan, &t.args, NULL, &last_error), invalid, "summary");
    assert_refused(clattn_forward(l->plan, &t.args, NULL, &last_error), invalid, "summary");
    scratch_release(t.args.summary);
    trial_free(&t);
}

static void structured_masks_need_no_summary(void **state) {
    layer plain = layer_open(NULL, plain_options);
    const clattn_args args = {.size = sizeof args, .batch = 1, .q_len = 300, .kv_len = 300, .window = 50};
    uint64_t bytes = 1;
    assert_ok(clattn_summary_size(plain.plan, &args, &bytes, &last_error));
    assert_int_equal(bytes, 0);
    layer_close(&plain);
}

static void bad_arguments_are_named(void **state) {
    const layer *l = *state;
    trial t = complete_trial(l, (placement){.unguarded = true});
    trial_stage(&t);
    assert_refused(clattn_visible_pairs(l->plan, &t.args, NULL, &last_error), invalid, "visible");
    assert_refused(clattn_summary_size(l->plan, &t.args, NULL, &last_error), invalid, "bytes");
    t.args.aux_length++;
    assert_refused(clattn_forward(l->plan, &t.args, NULL, &last_error), invalid, "aux");
    t.args.aux_length = -1;
    assert_refused(clattn_forward(l->plan, &t.args, NULL, &last_error), invalid, "aux_length");
    trial_free(&t);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_expression_that_does_not_compile),
        cmocka_unit_test(visible_pairs_obey_every_rule),
        cmocka_unit_test(a_summary_must_be_there_and_whole),
        cmocka_unit_test(structured_masks_need_no_summary),
        cmocka_unit_test(bad_arguments_are_named),
    };
    return cmocka_run_group_tests(tests, set_up_featured_layer, tear_down_layer);
}
