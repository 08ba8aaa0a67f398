/* A trial's results against the oracle's. */
#include "harness/checks.h"
#include "harness/rules.h"
#include "harness/trial.h"

#include <inttypes.h>
#include <math.h>

static void print_trial(const trial *t, int b) {
    const problem *p = &t->problem;
    const clattn_plan_info *info = &t->layer->info, *backward = &t->layer->backward;
    print_error("%s (%s) %s (%s), seed %" PRIu64 ": batch %d, q_len %d, kv_len %d\n", info->kernel,
                info->tiles, backward->kernel, backward->tiles, t->seed, p->q.batch, p->q.rows, p->k.rows);
    print_error("scale %g, softcap %g, dropout %g\n", p->scale, p->softcap, p->dropout);
    const arrangement *a = &t->arrangement;
    print_error(
        "packed_queries %d, keys %d, page_size %d, ring_slots %d, spare %d, gap %d, with_summary %d\n",
        a->packed_queries, a->keys, a->page_size, a->ring_slots, a->spare, a->gap, t->with_summary);
    rules_print(&p->rules);
    sequence_print(&p->sequences[b]);
    for (int n = 0; n < OPERAND_COUNT; n++)
        if (t->stored[n].size)
            print_error("%s: layout %d, on_host %d, misaligned %d\n", operand_names[n], t->places[n].layout,
                        t->places[n].on_host, t->places[n].misaligned);
}

typedef bool (*agreement)(double got, double expected, double limit);

/* A packed tensor has no rows for padding. */
static int written_rows(const trial *t, int b, operand which) {
    const sequence *s = &t->problem.sequences[b];
    if (!trial_is_packed(t, which))
        return result_tensor(&t->got, which)->rows;
    return which == DK || which == DV ? s->kv_len : s->q_len;
}

/* Does nothing for an output that the call did not have. */
static void compare_with(const trial *t, int b, operand which, const tensor *expected, agreement agrees,
                         double limit) {
    const tensor *got = result_tensor(&t->got, which);
    if (!got->values)
        return;
    int rows = written_rows(t, b, which);
    for (int head = 0; head < got->heads; head++)
        for (int row = 0; row < rows; row++) {
            const double *values = tensor_row(got, b, head, row),
                         *wanted = tensor_row(expected, b, head, row);
            for (int n = 0; n < got->columns; n++)
                if (!agrees(values[n], wanted[n], limit)) {
                    print_trial(t, b);
                    fail_with("%s[%d, %d, %d, %d] is %.9g, expected %.9g", operand_names[which], b, head, row,
                              n, values[n], isnan(wanted[n]) ? 0 : wanted[n]);
                }
        }
}

static void compare(const trial *t, int b, operand which, agreement agrees, double limit) {
    compare_with(t, b, which, result_tensor(&t->expected, which), agrees, limit);
}

static bool is_within(double got, double expected, double limit) {
    return fabs(got - expected) <= limit;
}

static bool is_relatively_within(double got, double expected, double limit) {
    return isinf(expected) ? got == expected : is_within(got, expected, limit * fmax(1, fabs(expected)));
}

static bool is_within_or_zero(double got, double expected, double limit) {
    return is_within(got, expected, expected == 0 ? 0 : limit);
}

static bool is_zero_alike(double got, double expected, double limit) {
    return (got == 0) == (expected == 0);
}

/* Staging leaves NaN in the inputs that take no part. */
static bool is_zero_if_unused(double gradient, double input, double limit) {
    return gradient == 0 || !isnan(input);
}

static bool counts_alike(double got, double expected, double limit) {
    return is_within(exp(got), exp(expected), limit);
}

double trial_allowance(const trial *t, operand which) {
    const tensor *expected = result_tensor(&t->expected, which);
    double magnitude = 1;
    for (size_t n = 0, count = tensor_count(expected); n < count; n++)
        if (isfinite(expected->values[n]) && fabs(expected->values[n]) > magnitude)
            magnitude = fabs(expected->values[n]);
    const clattn_plan_options *o = &t->layer->options;
    const clattn_type stored = which == DK      ? o->k_type
                               : which == DV    ? o->v_type
                               : which == DBIAS ? o->bias_type
                                                : o->type;
    return ((is_gradient(which) ? 3 : 1) * layer_tolerance(t->layer, stored) + t->extra_tolerance) *
           magnitude;
}

static void compare_gradient(const trial *t, int b, operand which, const tensor *input) {
    compare(t, b, which, is_within, trial_allowance(t, which));
    compare_with(t, b, which, input, is_zero_if_unused, 0);
}

void trial_compare_sequence(const trial *t, int b) {
    compare(t, b, OUT, is_within, trial_allowance(t, OUT));
    compare(t, b, LSE, is_relatively_within, layer_tolerance(t->layer, CLATTN_F32));
    compare(t, b, WEIGHTS, is_within_or_zero, trial_allowance(t, WEIGHTS));
    compare_gradient(t, b, DV, &t->problem.v);
    compare_gradient(t, b, DK, &t->problem.k);
    compare_gradient(t, b, DQ, &t->problem.q);
}

static bool is_in_a_sequence(const trial *t, operand which, int token) {
    token -= t->arrangement.spare;
    for (int b = 0; b < t->problem.q.batch && token >= 0; b++) {
        if (token < written_rows(t, b, which))
            return true;
        token -= written_rows(t, b, which) + t->arrangement.gap;
    }
    return false;
}

static void check_spare_tokens(const trial *t, operand which) {
    tensor tokens = storage_values(&t->stored[which]);
    for (size_t n = 0; n < tensor_count(&tokens); n++) {
        int token = (int)(n / tokens.columns % tokens.rows);
        if (!isnan(tokens.values[n]) && !is_in_a_sequence(t, which, token)) {
            print_trial(t, 0);
            fail_with("token %d of %s belongs to no sequence, but was written", token, operand_names[which]);
        }
    }
    tensor_free(&tokens);
}

void trial_compare(const trial *t) {
    for (int b = 0; b < t->problem.q.batch; b++)
        trial_compare_sequence(t, b);
    for (int b = 0; b < t->got.dbias.batch; b++)
        compare(t, b, DBIAS, is_within, trial_allowance(t, DBIAS));
    compare(t, 0, DSINKS, is_within, trial_allowance(t, DSINKS));
    for (operand n = 0; n < OPERAND_COUNT; n++)
        if (t->stored[n].is_output && trial_is_packed(t, n))
            check_spare_tokens(t, n);
}

static void make_identity(tensor *t) {
    tensor_fill(t, 0);
    for (size_t row = 0; row < (size_t)t->batch * t->heads * t->rows; row++)
        t->values[row * t->columns + row % t->rows % t->columns] = 1;
}

/* A dlse above any dot(dout, out) makes the gradient of every visible score positive. With K and dout the
 * identity too, dq then shows the mask, and dv its transpose. */
static void show_mask_in_gradients(problem *p) {
    make_identity(&p->k);
    make_identity(&p->dout);
    tensor_free(&p->dlse);
    p->dlse = tensor_like(&p->q, 1);
    tensor_fill(&p->dlse, (float)(2 / (1 - p->dropout)));
}

void trial_check_visible_keys(trial *t) {
    problem *p = &t->problem;
    tensor_fill(&p->q, 0);
    make_identity(&p->v);
    if (p->dout.values)
        show_mask_in_gradients(p);

    trial_evaluate(t);
    const operand pictures[] = {OUT, WEIGHTS, DV, DQ};
    for (int b = 0; b < p->q.batch; b++) {
        compare(t, b, LSE, counts_alike, 0.25);
        for (int n = 0; n < COUNT(pictures); n++)
            compare(t, b, pictures[n], is_zero_alike, 0);
    }
    trial_compare(t);
    trial_free(t);
}
