/* Keeps the weights and the scores' gradients within the range of f16, for a matrix unit that multiplies in
 * it. Each own row's are multiplied by a power of two, its lift, which its sums then carry too. */
#ifndef CLATTN_GPU_BACKWARD_LIFT_H
#define CLATTN_GPU_BACKWARD_LIFT_H

#include "cl/gpu/backward_pairs.h"
#include "cl/gpu/subgroup.h"

/* bf16 and f32 have the range without. */
#define LIFTS (WEIGHT_TYPE == TYPE_F16)
#define LIFTED_LIMIT 0x1p15F

/* No weight exceeds 1. A gradient may have any size, so its lift starts high, and falls as larger ones come.
 */
#define LIFT_OF_WEIGHTS LIFTED_LIMIT
#define FIRST_LIFT_OF_GRADIENTS 0x1p100F

typedef float row_lifts[ITEM_ROWS];

INLINE void set_lifts(row_lifts lifts, float lift) {
    EACH(r, ITEM_ROWS)
        lifts[r] = lift;
}

/* For an r that is no constant too. Without LIFTS, `lifts` may be null. */
INLINE float lift_of_row(const row_lifts lifts, int r) {
    float lift = 1;
    EACH(n, LIFTS ? ITEM_ROWS : 0)
        lift = n == 0 || n == r ? lifts[n] : lift;
    return lift;
}

/* Exactly 2^(shift - e), for x from 2^e up to 2^(e + 1). */
INLINE float inverse_power(float x, int shift) {
    return as_float(((uint)(254 + shift) << 23) - (as_uint(x) & 0x7f800000));
}

INLINE void lift_pairs(const row_lifts lifts, pair_values values) {
    EACH(r, LIFTS ? ITEM_ROWS : 0)
        EACH(n, ITEM_KEYS)
            values[r][n] *= lifts[r];
}

/* Lowers the lifts under which these gradients would overflow, and returns whether there were any. Sums must
 * then be multiplied by their row's `rescales`. It leaves room for some four times as large, so that is
 * seldom. */
INLINE bool lower_lifts(row_lifts lifts, pair_values gradients, float *rescales, local uint *scratch) {
    float largest[ITEM_ROWS];
    EACH(r, ITEM_ROWS) {
        largest[r] = 0;
        EACH(n, ITEM_KEYS)
            largest[r] = fmax(largest[r], fabs(gradients[r][n]));
    }
    reduce_lanes(TAKE_MAX, largest, ITEM_ROWS, ROW_PEERS, scratch);
    bool any_falls = false;
    EACH(r, ITEM_ROWS) {
        const float old = lifts[r];
        const bool falls = largest[r] * old > LIFTED_LIMIT;
        lifts[r] = falls ? inverse_power(largest[r], 12) : old;
        rescales[r] = lifts[r] * inverse_power(old, 0);
        any_falls |= falls;
    }
    return any_falls;
}

#endif
