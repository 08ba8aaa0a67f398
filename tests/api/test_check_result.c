/* clattn_check_result and clattn_check_gradients accept what the oracle accepts, and nothing past the
 * tolerance. */
#include "harness/checks.h"
#include "harness/generate.h"

#include <math.h>

static void run_on_host(trial *t) {
    for (int n = 0; n < OPERAND_COUNT; n++)
        t->places[n].on_host = true;
    trial_stage(t);
    trial_run(t);
}

/* By the function that checks this output. */
static clattn_status check(const trial *t, operand which, double *worst) {
    return is_gradient(which)
               ? clattn_check_gradients(t->layer->plan, &t->args, &t->gradients, worst, &last_error)
               : clattn_check_result(t->layer->plan, &t->args, worst, &last_error);
}

static void right_results_pass(void **state) {
    for (int seed = 0; seed < 40; seed++) {
        trial t = random_trial(*state, 40, seed);
        run_on_host(&t);
        for (int n = 0; n < (t.problem.dout.values ? 2 : 1); n++) {
            double worst = -1;
            assert_ok(check(&t, n ? DQ : OUT, &worst));
            assert_true(worst >= 0 && worst <= 1);
        }
        trial_finish(&t);
    }
}

/* The last element of a dense, guarded result. */
static float *last_element(trial *t, operand which) {
    const storage *s = &t->stored[which];
    return (float *)(s->bytes + s->view.offset) + tensor_count(&s->shape) - 1;
}

static trial full_trial(const layer *l) {
    trial t = trial_new(l, 2, 5, 7, 1);
    t.problem.with_weights = true;
    add_sinks(&t);
    return t;
}

static void the_tolerance_is_the_documented_one(void **state) {
    const operand outputs[] = {OUT, WEIGHTS, DQ, DK, DV, DSINKS};
    for (int n = 0; n < COUNT(outputs); n++) {
        trial t = full_trial(*state);
        run_on_host(&t);
        trial_collect(&t);
        double worst = 0, allowance = trial_allowance(&t, outputs[n]);
        *last_element(&t, outputs[n]) += (float)(0.8 * allowance);
        assert_ok(check(&t, outputs[n], &worst));
        assert_float_equal(worst, 0.8, 0.1);
        *last_element(&t, outputs[n]) += (float)(0.4 * allowance);
        assert_refused(check(&t, outputs[n], &worst), CLATTN_WRONG_RESULT, operand_names[outputs[n]]);
        assert_mentions_number(last_error.message, t.stored[outputs[n]].shape.columns - 1);
        assert_float_equal(worst, 1.2, 0.1);
        trial_free(&t);
    }
}

static void any_wrong_value_is_found(void **state) {
    const operand outputs[] = {OUT, LSE, WEIGHTS, DQ, DK, DV, DSINKS};
    const float wrong[] = {100, NAN, INFINITY, -INFINITY};
    for (int n = 0; n < COUNT(outputs); n++) {
        trial t = full_trial(*state);
        run_on_host(&t);
        for (int m = 0; m < COUNT(wrong); m++) {
            *last_element(&t, outputs[n]) = wrong[m];
            assert_refused(check(&t, outputs[n], NULL), CLATTN_WRONG_RESULT, operand_names[outputs[n]]);
        }
        trial_free(&t);
    }
}

static void assert_both_wrong(const trial *t) {
    assert_int_equal(check(t, OUT, NULL), CLATTN_WRONG_RESULT);
    assert_int_equal(check(t, DQ, NULL), CLATTN_WRONG_RESULT);
}

static void another_window_or_seed_is_found(void **state) {
    trial t = full_trial(*state);
    t.problem.rules.window = 4;
    add_dropout(&t, 0.5F);
    run_on_host(&t);
    t.args.window--;
    assert_both_wrong(&t);
    t.args.window++;
    t.args.seed ^= UINT64_C(1) << 63;
    assert_both_wrong(&t);
    trial_free(&t);
}

static void tensors_in_buffers_are_refused(void **state) {
    const operand operands[] = {V, DK};
    for (int n = 0; n < COUNT(operands); n++) {
        trial t = full_trial(*state);
        trial_place_all(&t, (placement){.on_host = true});
        t.places[operands[n]].on_host = false;
        trial_stage(&t);
        assert_refused(check(&t, operands[n], NULL), CLATTN_INVALID_ARGUMENT, operand_names[operands[n]]);
        trial_free(&t);
    }
}

static void a_merged_result_cannot_be_checked(void **state) {
    trial t = full_trial(*state);
    run_on_host(&t);
    t.gradients.merged = true;
    assert_refused(check(&t, DQ, NULL), CLATTN_UNSUPPORTED, "merged");
    trial_free(&t);
}

int main(void) {
    const struct CMUnitTest forward[] = {cmocka_unit_test(right_results_pass)}; /* with pages and rings too */
    const struct CMUnitTest training[] = {
        cmocka_unit_test(right_results_pass),
        cmocka_unit_test(the_tolerance_is_the_documented_one),
        cmocka_unit_test(any_wrong_value_is_found),
        cmocka_unit_test(another_window_or_seed_is_found),
        cmocka_unit_test(tensors_in_buffers_are_refused),
        cmocka_unit_test(a_merged_result_cannot_be_checked),
    };
    return cmocka_run_group_tests(forward, set_up_featured_layer, tear_down_layer) +
           cmocka_run_group_tests(training, set_up_training_layer, tear_down_layer);
}
