/* What only a backward kernel has to pass. Every other case checks its gradients too. */
#include "device/cases.h"

#include "harness/checks.h"
#include "harness/generate.h"

#include <float.h>
#include <math.h>

static const operand gradients[] = {DQ, DK, DV, DSINKS, DBIAS};

/* Many work-groups add to each gradient here, in an order that must not depend on their timing. */
void gradients_repeat_bit_for_bit(void **state) {
    const layer *l = *state;
    trial t = trial_new(l, 2, l->tile_rows + 9, 2 * l->tile_keys + 9, 1);
    t.problem.rules.causal = true;
    add_sinks(&t);
    if (l->options.features & CLATTN_WITH_BIAS)
        add_bias(&t);
    t.workspace_on_host = true;
    trial_stage(&t);
    trial_run(&t);
    trial_read_back(&t);
    result first = t.got;
    t.got = (result){0};
    for (int round = 0; round < 3; round++) {
        trial_backward(&t);
        trial_read_back(&t);
        for (int n = 0; n < COUNT(gradients); n++) {
            const tensor *again = result_tensor(&t.got, gradients[n]);
            assert_memory_equal(again->values, result_tensor(&first, gradients[n])->values,
                                tensor_count(again) * sizeof(double));
        }
    }
    result_free(&first);
    trial_finish(&t);
}

enum { QUERIES = 30, KEYS = 80 };

/* As some models mask their padding. It leaves those rows' scores and lse with ten bits after the point. */
static void lower_every_third_row(trial *t) {
    const double bias = format_round(format_of(t->layer->options.bias_type), -10000);
    t->problem.bias = tensor_new(1, 1, QUERIES, KEYS);
    for (int n = 0; n < QUERIES * KEYS; n++)
        t->problem.bias.values[n] = n / KEYS % 3 ? 0 : bias;
    t->extra_tolerance = 2 * FLT_EPSILON * -bias;
}

/* The same tensors every time, of which the keys from `begin` to `end` count. Each query keeps its place. */
static trial over_keys(const layer *l, int begin, int end, bool with_padding_bias) {
    trial t = trial_new(l, 1, QUERIES, KEYS, 1);
    t.problem.sequences[0] = (sequence){.q_len = QUERIES, .kv_len = end - begin, .left_pad = begin};
    t.problem.rules = (mask_rules){.window = 60, .align_start = true, .q_offset = KEYS - QUERIES - begin};
    add_dlse(&t);
    if (with_padding_bias)
        lower_every_third_row(&t);
    else if (begin == 0)
        add_sinks(&t);
    trial_stage(&t);
    return t;
}

static void add_part(trial *whole, int begin, int end) {
    trial part = over_keys(whole->layer, begin, end, whole->problem.bias.values);
    part.args.out = whole->args.out;
    part.args.lse = whole->args.lse;
    part.gradients.merged = true;
    trial_backward(&part);
    trial_read_back(&part);
    for (int n = 0; n < COUNT(gradients); n++) {
        const tensor *share = result_tensor(&part.got, gradients[n]);
        for (size_t m = 0; m < tensor_count(share); m++)
            result_tensor(&whole->got, gradients[n])->values[m] += share->values[m];
    }
    trial_free(&part);
}

/* As when keys are spread over devices. Some queries see nothing of the first part, and some of the last. */
static void check_parts(const layer *l, bool with_padding_bias) {
    trial whole = over_keys(l, 0, KEYS, with_padding_bias);
    trial_forward(&whole);
    trial_collect(&whole);
    for (int n = 0; n < COUNT(gradients); n++)
        tensor_fill(result_tensor(&whole.got, gradients[n]), 0);
    add_part(&whole, 0, 7);
    add_part(&whole, 7, 65);
    add_part(&whole, 65, KEYS);
    trial_compare(&whole);
    trial_free(&whole);
}

void gradients_of_parts_add_up(void **state) {
    const layer *l = *state;
    check_parts(l, false);
    if (l->options.features & CLATTN_WITH_BIAS)
        check_parts(l, true);
}

/* The allowance is never less than that for a largest value of 1, which a small gradient would pass as 0. */
static void magnify(trial *t, operand which) {
    const tensor *got = result_tensor(&t->got, which), *expected = result_tensor(&t->expected, which);
    double largest = 0;
    for (size_t n = 0; n < tensor_count(expected); n++)
        largest = fmax(largest, fabs(expected->values[n]));
    for (size_t n = 0; n < tensor_count(expected); n++) {
        got->values[n] /= largest;
        expected->values[n] /= largest;
    }
}

/* Rows of up to `size`, of which the first half are `early` times as large. */
static void fill_rows(trial *t, tensor *rows, clattn_type type, double size, double early) {
    *rows = randomised(&t->random, *rows, type, -size, size);
    for (size_t n = 0; n < tensor_count(rows); n++)
        rows->values[n] *= (int)(n / rows->columns % rows->rows) < rows->rows / 2 ? early : 1;
}

typedef struct magnitudes {
    double q_and_k, v, dout, early, sink;
} magnitudes;

/* The scale keeps the scores near 1. */
static void check_magnitudes(const layer *l, magnitudes of) {
    const clattn_plan_options *o = &l->options;
    trial t = trial_new(l, 1, 2 * KEYS, 2 * KEYS, 1);
    problem *p = &t.problem;
    fill_rows(&t, &p->q, type_in_scores(l, o->type), of.q_and_k, 1);
    fill_rows(&t, &p->k, type_in_scores(l, o->k_type), of.q_and_k, 1);
    fill_rows(&t, &p->v, o->v_type, of.v, of.early);
    fill_rows(&t, &p->dout, o->type, of.dout, of.early);
    p->scale = (float)(1 / (of.q_and_k * of.q_and_k * sqrt(o->head_dim)));
    if (of.sink) {
        add_sinks(&t);
        tensor_fill(&p->sinks, of.sink);
    }
    t.without_dsinks = true;
    trial_evaluate(&t);
    for (int n = 0; gradients[n] != DSINKS; n++)
        magnify(&t, gradients[n]);
    trial_compare(&t);
    trial_free(&t);
}

/* f16 holds every input and every result here. It does not hold the scores' gradients, which are first too
 * small and then too large, and grow on the way. Nor does it hold the weights that a high sink leaves. */
void gradients_of_any_size(void **state) {
    check_magnitudes(*state, (magnitudes){.q_and_k = 0x1p-13, .v = 0x1p-9, .dout = 0x1p-9, .early = 1});
    check_magnitudes(*state, (magnitudes){.q_and_k = 0x1p13, .v = 0x1p13, .dout = 0x1p13, .early = 0x1p-5});
    check_magnitudes(*state, (magnitudes){.q_and_k = 1, .v = 16, .dout = 0x1p15, .early = 1, .sink = 18});
}

/* It moves all of a row's scores alike, so it adds nothing to dq. But it multiplies any error in delta. Q has
 * none of it, which keeps the scores small beside a sink. */
static void check_shared_part(const layer *l, bool with_options) {
    trial t = trial_new(l, 1, l->tile_rows + 9, 2 * l->tile_keys + 9, 1);
    problem *p = &t.problem;
    for (size_t n = 0; n < tensor_count(&p->k); n += (size_t)p->k.columns)
        p->k.values[n] = l->options.type == CLATTN_F32 ? 8 : 256;
    for (size_t n = 0; n < tensor_count(&p->q); n += (size_t)p->q.columns)
        p->q.values[n] = 0;
    p->rules.causal = true;
    if (with_options) {
        add_sinks(&t);
        add_dlse(&t);
    }
    trial_check(&t);
}

void keys_with_a_large_shared_part(void **state) {
    check_shared_part(*state, false);
    check_shared_part(*state, true);
}
