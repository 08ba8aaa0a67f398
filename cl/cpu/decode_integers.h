/* decode:cpu's dot products in integers, which the compute type q8_0 allows for K in q8_0 or q4_0. Q is
 * rounded to 16 bits, and one instruction of AVX2 multiplies twice as many of those as of floats. V stays in
 * floats: rounding its weights for each block would cost more than it saves. */
#ifndef CLATTN_CPU_DECODE_INTEGERS_H
#define CLATTN_CPU_DECODE_INTEGERS_H

#include "cl/cpu/decode_blocks.h"

#if defined(INTEGER_DOTS) && LANES == 8 && defined(__AVX2__) && (K_TYPE == TYPE_Q8_0 || K_TYPE == TYPE_Q4_0)
#define DOTS_IN_INTEGERS 1

/* Each lane gets the products of two neighbours. */
#define DOT_PAIRS(a, b) __builtin_ia32_pmaddwd256(a, as_short16(b))

/* The levels of half a block. */
INLINE short16 load_levels(global const uchar *block, int half_index) {
    if (K_TYPE == TYPE_Q8_0)
        return convert_short16(LOOSE(char16, block + CODES_AT(K_TYPE) + half_index * HALF_BLOCK));
    const short16 codes = convert_short16(LOOSE(uchar16, block + CODES_AT(K_TYPE)));
    return (half_index ? codes >> (short)4 : codes & (short)15) - (short)ZERO_CODE(K_TYPE);
}

/* In place: the first half of q gets the shorts. A NaN ends up in q_unit. */
INLINE void round_query(SCRATCH row *r) {
    float8 top = 0x1p-100F, poison = 0;
    for (int n = 0; n < HEAD_VECTORS; n++) {
        top = larger(top, fabs(r->q[n]));
        poison += r->q[n] * 0;
    }
    r->q_unit = largest(top).s0 / SHRT_MAX + sum_of_lanes(poison);
    for (int n = 0; n < HEAD_VECTORS / 2; n++)
        r->q[n] = as_float8(convert_short16_sat(rint((float16)(r->q[2 * n], r->q[2 * n + 1]) / r->q_unit)));
}

/* As dot_keys, in units of each row's q_unit. */
INLINE void dot_integers(SCRATCH const row *rows, int height, int width, global const uchar *const *k,
                         floatv dots[TALL][WIDEST], pacer *pace) {
    keep_pace(pace, height * width * HEAD_VECTORS);
    UNROLL_BY(2)
    for (size_t block = 0; block < HEAD_DIM / MAX_BLOCK_ELEMENTS; block++) {
        EACH_ACROSS(n) {
            global const uchar *start = k[n] + block * BLOCK_BYTES(K_TYPE);
            const short16 low = load_levels(start, 0), high = load_levels(start, 1);
            const float8 scale = broadcast_half(start);
            EACH_ROW(r)
                dots[r][n] += scale * convert_float8(DOT_PAIRS(low, rows[r].q[2 * block]) +
                                                     DOT_PAIRS(high, rows[r].q[2 * block + 1]));
        }
    }
}

#else
#define DOTS_IN_INTEGERS 0
#define round_query(r)
#define dot_integers(rows, height, width, k, dots, pace)
#endif

#endif
