/* clattn_check_result accepts what the oracle accepts, and nothing past the tolerance. */
#include "harness/checks.h"
#include "harness/generate.h"

#include <math.h>

static void run_on_host(trial *t) {
    for (int n = 0; n < OPERAND_COUNT; n++)
        t->places[n].on_host = true;
    trial_stage(t);
    trial_run(t);
}

static void right_results_pass(void **state) {
    for (int seed = 0; seed < 40; seed++) {
        trial t = random_trial(*state, 40, seed);
        run_on_host(&t);
        double worst = -1;
        assert_ok(clattn_check_result(t.layer->plan, &t.args, &worst, &last_error));
        assert_true(worst >= 0 && worst <= 1);
        trial_finish(&t);
    }
}

/* The last element of a dense, guarded result. */
static float *last_element(trial *t, operand which) {
    const storage *s = &t->stored[which];
    return (float *)(s->bytes + s->view.offset) + tensor_count(&s->shape) - 1;
}

/* With values below 1, the error allowed in the output is the tolerance itself. */
static trial small_valued_trial(const layer *l) {
    trial t = trial_new(l, 2, 5, 7, 1);
    t.problem.v = randomised(&t.random, t.problem.v, CLATTN_F32, -1, 1);
    return t;
}

static void the_tolerance_is_the_documented_one(void **state) {
    trial t = small_valued_trial(*state);
    run_on_host(&t);
    double worst = 0;
    *last_element(&t, OUT) += (float)(0.8 * layer_tolerance(t.layer));
    assert_ok(clattn_check_result(t.layer->plan, &t.args, &worst, &last_error));
    assert_true(fabs(worst - 0.8) < 0.1);
    *last_element(&t, OUT) += (float)(0.4 * layer_tolerance(t.layer));
    assert_refused(clattn_check_result(t.layer->plan, &t.args, &worst, &last_error), CLATTN_WRONG_RESULT,
                   "out");
    assert_mentions(last_error.message, "63"); /* the column */
    assert_true(fabs(worst - 1.2) < 0.1);
    trial_free(&t);
}

static void any_wrong_value_is_found(void **state) {
    const operand results[] = {OUT, LSE};
    const float wrong[] = {100, NAN, INFINITY, -INFINITY};
    for (int n = 0; n < COUNT(results); n++) {
        trial t = small_valued_trial(*state);
        run_on_host(&t);
        for (int m = 0; m < COUNT(wrong); m++) {
            *last_element(&t, results[n]) = wrong[m];
            assert_refused(clattn_check_result(t.layer->plan, &t.args, NULL, &last_error),
                           CLATTN_WRONG_RESULT, operand_names[results[n]]);
        }
        trial_free(&t);
    }
}

static void a_window_one_key_wider_is_found(void **state) {
    trial t = small_valued_trial(*state);
    t.problem.rules.window = 4;
    run_on_host(&t);
    t.args.window = 3;
    assert_int_equal(clattn_check_result(t.layer->plan, &t.args, NULL, NULL), CLATTN_WRONG_RESULT);
    trial_free(&t);
}

static void tensors_in_buffers_are_refused(void **state) {
    trial t = small_valued_trial(*state);
    trial_place_all(&t, (placement){.on_host = true});
    t.places[V].on_host = false;
    trial_stage(&t);
    assert_refused(clattn_check_result(t.layer->plan, &t.args, NULL, &last_error), CLATTN_INVALID_ARGUMENT,
                   "v");
    trial_free(&t);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(right_results_pass),
        cmocka_unit_test(the_tolerance_is_the_documented_one),
        cmocka_unit_test(any_wrong_value_is_found),
        cmocka_unit_test(a_window_one_key_wider_is_found),
        cmocka_unit_test(tensors_in_buffers_are_refused),
    };
    return cmocka_run_group_tests(tests, set_up_featured_layer, tear_down_layer);
}
