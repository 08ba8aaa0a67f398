/* The rules that are given pair by pair: the dense mask, the bias and mask_fn. */
#ifndef CLATTN_COMMON_DENSE_MASK_H
#define CLATTN_COMMON_DENSE_MASK_H

#include "cl/common/elements.h"

#define WITH_DENSE (WITH_MASK | WITH_BIAS | WITH_MASK_FN)

#if WITH_MASK_FN
/* For mask_fn: Python's // and %, which round down where C's round to zero. */
INLINE long floor_mod(long a, long b) {
    const long rest = a % b;
    return rest != 0 && (rest ^ b) < 0 ? rest + b : rest;
}

INLINE long floor_div(long a, long b) {
    return a / b - (a % b != 0 && (a ^ b) < 0);
}

/* The host appends its definition. */
INLINE bool mask_fn(int b, int h, int i, int p, int j, global const int *aux);
#else
#define mask_fn(b, h, i, p, j, aux) true
#endif

INLINE bool has_mask_fn(const work *w) {
    return WITH_MASK_FN && w->args.with_mask_fn;
}

INLINE bool dense_given(const work *w) {
    return (WITH_MASK && given(w, OPERAND_MASK)) || (WITH_BIAS && given(w, OPERAND_BIAS)) || has_mask_fn(w);
}

INLINE float bias_scale(const work *w) {
    return WITH_BIAS_SCALES ? head_entry(w, OPERAND_BIAS_SCALES, 1) : 1;
}

/* Only -inf hides a key, so a finite bias must stay finite. A macro, for vectors. */
#if WITH_BIAS_SCALES
#define SCALED_BIAS(bias, scale) ((bias) == -INFINITY ? (bias) : SATURATED((bias) * (scale)))
#else
#define SCALED_BIAS(bias, scale) (bias)
#endif
#define SATURATED(x) ((x) > FLT_MAX ? FLT_MAX : (x) < -FLT_MAX ? -FLT_MAX : (x))

/* What the mask and the bias add to a pair's score: -inf where either hides it. */
BRANCHING float stored_term(const work *w, int i, int j) {
    const int column = w->seq.left_pad + j;
    const bool shown = !(WITH_MASK && given(w, OPERAND_MASK)) || pair_row(w, OPERAND_MASK, i)[column];
    const bool biased = WITH_BIAS && given(w, OPERAND_BIAS);
    const float bias = biased ? load_element(BIAS_TYPE, pair_row(w, OPERAND_BIAS, i), column) : 0;
    return shown ? SCALED_BIAS(bias, bias_scale(w)) : -INFINITY;
}

/* One pair's with mask_fn too, for a pair that the structured rules allow. */
BRANCHING float dense_term(const work *w, int i, int j) {
    const float term = stored_term(w, i, j);
    if (has_mask_fn(w) && term != -INFINITY)
        return mask_fn(w->b, w->h, i, (int)query_position(&w->seq, i), j, table_of(w, OPERAND_AUX))
                   ? term
                   : -INFINITY;
    return term;
}

/* The same for any pair. */
BRANCHING float pair_term(const work *w, bool in_range, int i, int j) {
    if (!in_range)
        return -INFINITY;
    return WITH_DENSE ? dense_term(w, i, j) : 0;
}

/* The same by slot, with the keys of the draft steps. `keys` are query i's. */
INLINE float column_term(const work *w, key_ranges keys, int i, int column) {
    const int j = column - w->seq.left_pad;
    return sees_draft(&w->args, &w->seq, i, column) ? stored_term(w, i, j)
                                                    : pair_term(w, j >= 0 && SEES(keys, j), i, j);
}

/* A hidden pair's score may be NaN, so -inf is not simply added. A macro, for vectors. */
#define ADD_TERM(score, term) ((term) == -INFINITY ? -INFINITY : WITH_BIAS ? (score) + (term) : (score))

/* Whether any query of the work-group's tile sees key j.
 *
 * A key that the dense rules hide from all of them is still loaded, and may hold NaN, which a weight of zero
 * would not cancel. So a kernel that finds a value that is not finite asks this, and zeroes it if not. */
BRANCHING bool tile_sees(const work *w, int j) {
    const int rows = min((int)w->args.grid.tile_rows, rows_with_queries(w));
    NO_UNROLL
    for (int row = 0; row < rows; row++) {
        FIND_ROW(own, i, w, row);
        const key_ranges keys = keys_of_query(&w->seq, i);
        if (SEES(keys, j) && dense_term(own, i, j) != -INFINITY)
            return true;
    }
    return false;
}

#endif
