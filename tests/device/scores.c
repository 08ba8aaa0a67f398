/* The arithmetic: every option at random, and the values that break a careless softmax. */
#include "device/cases.h"

#include "harness/checks.h"
#include "harness/generate.h"
#include "harness/invariance.h"

#include <float.h>
#include <math.h>

/* Long enough for several tiles of keys in every kernel. */
enum { LONGEST = 200 };

void random_problems(void **state) {
    const layer *l = *state;
    int count = l->options.features ? 40 : 12;
    uint64_t first_seed = (uint64_t)l->options.head_dim * 1000; /* other problems for each layer */
    for (int n = 0; n < count; n++) {
        trial t = random_trial(l, LONGEST, first_seed + n);
        trial_check(&t);
    }
}

/* Scores from 1,000 to 200,000, of either sign by row. They lie 1,000 apart, so float32's rounding cannot
 * change the winner. */
void huge_scores(void **state) {
    trial t = trial_new(*state, 1, 9, LONGEST, 1);
    problem *p = &t.problem;
    p->scale = 1000;
    p->rules.window = LONGEST / 2;
    tensor_fill(&p->q, 0);
    for (int head = 0; head < p->q.heads; head++)
        for (int query = 0; query < p->q.rows; query++)
            *tensor_row(&p->q, 0, head, query) = query % 2 ? 1 : -1;
    for (int head = 0; head < p->k.heads; head++)
        for (int key = 0; key < LONGEST; key++)
            *tensor_row(&p->k, 0, head, key) = 1 + key * 37 % LONGEST;
    trial_check(&t);
}

/* Half of the keys tie at `score`, and the others at half of it. Beside such a score, a float lse loses much
 * or all of the log of their number, which the gradients and the weights must not. */
static void check_ties(const layer *l, double score, int draft_steps) {
    trial t = trial_new(l, 1, 9, LONGEST, 1);
    problem *p = &t.problem;
    p->scale = 4;
    p->rules.window = LONGEST / 2;
    add_drafts(&t, draft_steps);
    p->with_weights = l->options.features & CLATTN_WITH_WEIGHTS;
    tensor_fill(&p->q, 0);
    for (size_t row = 0; row < tensor_count(&p->q) / p->q.columns; row++)
        p->q.values[row * p->q.columns] = (row % 2 ? score : -score) / p->scale;
    if (is_quantised(format_of(l->options.k_type))) /* or each block's own scale would break the ties */
        tensor_fill(&p->k, 0);
    for (size_t row = 0; row < tensor_count(&p->k) / p->k.columns; row++)
        p->k.values[row * p->k.columns] = row % 2 ? 1 : 0.5;
    if (l->options.type == CLATTN_F16 && p->dout.values) /* or dk would overflow */
        p->dout = randomised(&t.random, p->dout, CLATTN_F16, -0.125, 0.125);
    trial_check(&t);
}

static void check_huge_ties(const layer *l, int draft_steps) {
    const double scores[] = {0x1p10, 0x1p17, 0x1p40, 0x1p100};
    const double largest_query = format_largest(format_of(type_in_scores(l, l->options.type)));
    for (int n = 0; n < COUNT(scores) && scores[n] / 4 <= largest_query; n++)
        check_ties(l, scores[n], draft_steps);
}

void ties_among_huge_scores(void **state) {
    check_huge_ties(*state, 0);
}

/* Q is of the order of `size`. The trial has the layer's weights and drafts too. */
static void check_factors(const layer *l, double size, float scale, float softcap) {
    trial t = trial_new(l, 1, 5, 40, 1);
    problem *p = &t.problem;
    p->q = randomised(&t.random, p->q, type_in_scores(l, l->options.type), -size, size);
    p->scale = scale;
    p->softcap = softcap;
    p->with_weights = l->options.features & CLATTN_WITH_WEIGHTS;
    add_drafts(&t, l->options.features & CLATTN_WITH_DRAFTS ? 2 : 0);
    trial_check(&t);
}

/* Q makes up for the scale, where its type can. */
static void check_scales(const layer *l, float softcap) {
    check_factors(l, 2, FLT_TRUE_MIN, softcap);
    const clattn_type type = type_in_scores(l, l->options.type);
    if (type == CLATTN_F32 || type == CLATTN_BF16) {
        check_factors(l, 0x1p100, 0x1p-102F, softcap);
        check_factors(l, 0x1p-100, -0x1p98F, softcap);
    }
}

void scales_of_any_size(void **state) {
    const layer *l = *state;
    check_scales(l, 0);
    if (!(l->options.features & CLATTN_WITH_BACKWARD)) /* dq would overflow */
        check_factors(l, 0, FLT_MAX, 0);
}

void softcaps_of_any_size(void **state) {
    const float softcaps[] = {FLT_MAX, 0x1p126F, 1e30F, 1, 1e-30F, FLT_MIN, FLT_TRUE_MIN};
    for (int n = 0; n < COUNT(softcaps); n++) {
        check_factors(*state, 2, 0, softcaps[n]);
        check_scales(*state, softcaps[n]);
    }
    check_factors(*state, 2, FLT_MAX, 3);
    check_factors(*state, 2, -FLT_MAX, FLT_MIN);
}

/* Hides single keys and a long first run from every query, so that they hold NaN, and all from query 1. */
static void hide_keys(tensor *pairs, double hidden) {
    for (size_t n = 0; n < tensor_count(pairs); n++) {
        size_t key = n % pairs->columns;
        size_t query = n / pairs->columns % pairs->rows;
        if (key < LONGEST * 2 / 3 || key % 5 == 0 || query == 1)
            pairs->values[n] = hidden;
    }
}

void keys_hidden_by_the_dense_mask(void **state) {
    for (int seed = 0; seed < 4; seed++) {
        trial t = trial_new(*state, 2, 21, LONGEST, seed);
        add_mask(&t);
        hide_keys(&t.problem.mask, 0);
        trial_check(&t);
    }
}

void keys_hidden_by_the_bias(void **state) {
    for (int seed = 0; seed < 4; seed++) {
        trial t = trial_new(*state, 2, 21, LONGEST, seed);
        add_bias(&t);
        hide_keys(&t.problem.bias, -INFINITY);
        trial_check(&t);
    }
}

/* NaN sends a kernel down another path, which must round as the usual one does. */
void what_the_bias_hides_changes_no_bit(void **state) {
    trial runs[2];
    for (int n = 0; n < COUNT(runs); n++) {
        runs[n] = trial_new(*state, 1, 21, LONGEST, 1);
        add_bias(&runs[n]);
        hide_keys(&runs[n].problem.bias, -INFINITY);
        runs[n].spares_unused_rows = n;
        trial_evaluate(&runs[n]);
    }
    assert_true(has_same_bits(&runs[0], &runs[1]));
    trial_free(&runs[0]);
    trial_free(&runs[1]);
}

/* Query 1 meets nothing but the lowest finite bias, and so averages all the values. That of f16 is too small
 * to swallow the scores whole, and float32 would leave a few bits of each. */
static void check_lowest_bias(const layer *l, int draft_steps, bool with_lowest_sinks) {
    trial t = trial_new(l, 1, 3, LONGEST, 1);
    add_drafts(&t, draft_steps);
    const clattn_plan_options *o = &l->options;
    if (o->bias_type == CLATTN_F16)
        tensor_fill(&t.problem.q, 0);
    t.problem.with_weights = o->features & CLATTN_WITH_WEIGHTS;
    t.problem.bias = tensor_new(1, 1, 3, LONGEST);
    hide_keys(&t.problem.bias, -format_largest(format_of(o->bias_type)));
    if (with_lowest_sinks) { /* which then count as one more key */
        add_sinks(&t);
        tensor_fill(&t.problem.sinks, -format_largest(format_of(o->bias_type)));
    }
    trial_check(&t);
}

void the_lowest_bias_hides_nothing(void **state) {
    check_lowest_bias(*state, 0, false);
    check_lowest_bias(*state, 0, true);
}

/* Its product with the scale overflows, and must not become the -inf that hides a key. */
void the_lowest_bias_survives_its_scale(void **state) {
    const layer *l = *state;
    trial t = trial_new(l, 1, 2, 3 * l->tile_keys, 1);
    t.problem.bias = tensor_new(1, 1, 1, t.problem.k.rows);
    tensor_fill(&t.problem.bias, -INFINITY);
    t.problem.bias.values[1] = -format_largest(format_of(l->options.bias_type));
    add_bias_scales(&t);
    tensor_fill(&t.problem.bias_scales, 0x1p120);
    t.without_lse = true; /* which no float holds */
    trial_check(&t);
}

void ties_among_drafts(void **state) {
    check_huge_ties(*state, 2);
    check_lowest_bias(*state, 2, false);
}
