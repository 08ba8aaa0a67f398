/* Weights from a saved log-sum-exp. */
#ifndef CLATTN_COMMON_SAVED_LSE_H
#define CLATTN_COMMON_SAVED_LSE_H

#include "cl/common/scalar_score.h"

/* From here on, a float's last place is worth more than 1e-4 of a weight. At 2^24 the row sum is lost in it.
 */
#define COARSE_LSE 1024.0F

/* The backward kernels add up their dot products in order. A CPU's scales Q before that, and a GPU's the
 * result. */
#define SCALES_QUERIES (LANES > 1)

/* A matrix unit adds in an order of its own, and may truncate. Its dot product is taken to be within this
 * share, which is 16 last places, of the one that is added up in order. */
#if BACKWARD && defined(UNIT_LANES)
#define DOT_SLACK 0x1p-19F
#else
#define DOT_SLACK 0
#endif

/* An element of Q or K as the kernel multiplies it. */
INLINE float load_operand(int type, global const uchar *row, int d) {
    const float element = load_element(type, row, d);
#ifdef UNIT_LANES
    if (type != COMPUTE_TYPE) {
        const uint pair = pack_pair(COMPUTE_TYPE, element, 0);
        return COMPUTE_TYPE == TYPE_F16 ? vload_half(0, (const half *)&pair) : as_float(widen_bf16(pair));
    }
#endif
    return element;
}

/* A pair's score with the same roundings as the kernel's own, from a dot product that is lowered by the share
 * `slack`. */
INLINE float repeat_score(const work *w, score_terms terms, int i, int j, float term, float slack) {
#if BACKWARD
    if (term == -INFINITY)
        return term;
    global const uchar *q = query_row(w, OPERAND_Q, i), *k = key_row(w, OPERAND_K, j);
    const float before = SCALES_QUERIES ? terms.dot_scale : 1, after = SCALES_QUERIES ? 1 : terms.dot_scale;
    float product = 0;
    NO_UNROLL
    for (int d = 0; d < HEAD_DIM; d++)
        product += load_operand(Q_TYPE, q, d) * before * load_operand(K_TYPE, k, d);
    if (slack != 0)
        product *= 1 - copysign(slack, product * terms.score_per_dot);
    return score_from(w, terms, i, j, product * after, term);
#else
    return score_of_pair(w, terms, i, j, term);
#endif
}

/* A weight is factor * weight_of(score, base). The factor is 0 for a row in which no key has any. */
typedef struct row_scale {
    float base, factor, sink_share;
} row_scale;

/* No score exceeds the base but by rounding, which for huge scores would overflow. */
INLINE floatv saved_weight(floatv score, floatv base, floatv factor) {
    return weight_of(score > base ? base : score, base) * factor;
}

INLINE float saved_lse(const work *w, int i) {
    return *(global const float *)query_row(w, OPERAND_LSE, i);
}

typedef struct recount {
    softmax earlier, recent;
    float highest;
} recount;

INLINE void count_score(recount *c, float score, float ceiling) {
    score = score > ceiling ? ceiling : score;
    c->highest = fmax(c->highest, score);
    raise_max(&c->recent, lagging_max(c->recent, score));
    c->recent.row_sum += weight_of(score, finite_max(c->recent.row_max));
    carry_row_sum(&c->earlier, &c->recent);
}

/* Query i's softmax, in which no score exceeds `ceiling`. */
INLINE recount recount_row(const work *w, int i, int draft_steps, float slack, float ceiling) {
    const score_terms terms = score_terms_of(w);
    const key_ranges keys = disjoint(keys_of_query(&w->seq, i));
    recount count = {empty_softmax(), empty_softmax(), -INFINITY};
    for (int j = next_tile(keys, 0, 1); j < keys.near_end; j = next_tile(keys, j + 1, 1))
        count_score(&count, repeat_score(w, terms, i, j, pair_term(w, true, i, j), slack), ceiling);
    for (int step = 0; step < draft_steps; step++) {
        const int j = draft_key(&w->args, &w->seq, step, i);
        count_score(&count, score_of_pair(w, terms, i, j, stored_term(w, i, j)), ceiling);
    }
    raise_max(&count.earlier, count.highest);
    return count;
}

/* A row with a coarse lse takes its softmax again, slowly, if it `matters`. */
BRANCHING row_scale scale_of_row(const work *w, int i, int draft_steps, bool matters) {
    const float lse = saved_lse(w, i), sink = head_entry(w, OPERAND_SINKS, -INFINITY);
    const float base = isnan(lse) ? lse : clamp(lse * SCORE_PER_NAT, -FLT_MAX, FLT_MAX);
    const row_scale keyless = {base, 0, 1}, plain = {base, 1, exp(sink - lse)};
    if (!matters || !isfinite(lse) || fabs(lse) < COARSE_LSE)
        return lse == sink || lse == -INFINITY ? keyless : plain;

    /* Where the kernel's scores cannot be repeated exactly, the base is the least that the highest may be.
     * saved_weight then gives that one its full weight, however it was rounded. */
    const float ceiling =
        DOT_SLACK != 0 ? recount_row(w, i, draft_steps, DOT_SLACK, INFINITY).highest : INFINITY;
    const recount count = recount_row(w, i, draft_steps, 0, ceiling);
    const float row_sum = FIRST_LANE(count.earlier.row_sum);
    const row_result own = normalise_row(w, i, count.highest, row_sum);
    const row_scale exact = {FIRST_LANE(finite_max(count.highest)), own.factor, 1 - own.factor * row_sum};
    return own.factor == 0 ? keyless : exact;
}

#endif
