/* The dense mask and the bias. */
#include "cl/lib/elements.h"
#include "cl/lib/work.h"

#define WITH_DENSE (WITH_MASK | WITH_BIAS)

INLINE bool dense_given(const work *w) {
    return (WITH_MASK && given(w, OPERAND_MASK)) || (WITH_BIAS && given(w, OPERAND_BIAS));
}

/* What they add to the score of a pair that the structured rules allow: -inf where either hides it. */
INLINE float dense_term(const work *w, int i, int j) {
    const int column = key_slot(w, j);
    const bool shown = !(WITH_MASK && given(w, OPERAND_MASK)) || query_row(w, OPERAND_MASK, i)[column];
    const bool biased = WITH_BIAS && given(w, OPERAND_BIAS);
    const float bias = biased ? load_element(BIAS_TYPE, query_row(w, OPERAND_BIAS, i), column) : 0;
    return shown ? bias : -INFINITY;
}

/* Whether any query of the work-group's tile sees key j.
 *
 * A key that the dense rules hide from all of them is still loaded, and may hold NaN, which a weight of zero
 * would not cancel. So a kernel that finds a value that is not finite asks this, and zeroes it if not. */
INLINE bool tile_sees(const work *w, int j) {
    const int end = min(w->first_row + (int)w->args.grid.tile_rows, w->seq.q_len);
    NO_UNROLL
    for (int i = w->first_row; i < end; i++) {
        const key_ranges keys = keys_of_query(&w->seq, i);
        if (SEES(keys, j) && dense_term(w, i, j) != -INFINITY)
            return true;
    }
    return false;
}
