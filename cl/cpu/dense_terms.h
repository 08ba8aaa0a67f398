/* The dense mask and the bias, a CPU's vector at a time. */
#ifndef CLATTN_CPU_DENSE_TERMS_H
#define CLATTN_CPU_DENSE_TERMS_H

#include "cl/cpu/simd.h"

#include "cl/common/dense_mask.h"

/* stored_term for a vector of keys from j, all of which are the sequence's. */
INLINE floatv stored_terms(const work *w, int i, int j) {
    const long column = w->seq.left_pad + j;
    floatv terms = 0;
    if (WITH_BIAS && given(w, OPERAND_BIAS)) {
        terms = load_vector(BIAS_TYPE, pair_row(w, OPERAND_BIAS, i) + ROW_BYTES(BIAS_TYPE, column), 0, LANES);
        terms = SCALED_BIAS(terms, bias_scale(w));
    }
    if (WITH_MASK && given(w, OPERAND_MASK))
        terms = VECTOR_OF(convert_int)(LANES_AT(uchar, pair_row(w, OPERAND_MASK, i) + column)) == 0
                    ? -INFINITY
                    : terms;
    return terms;
}

/* `bytes` is whole vectors. */
INLINE bool repeats_word(global const uchar *start, int bytes, uint word) {
    uintv others = 0;
    UNROLL_BY(8)
    for (int n = 0; n < bytes; n += sizeof(uintv))
        others |= LANES_AT(uint, start + n) ^ word;
    return all(others == 0);
}

/* Whether the mask or the bias alone hides `count` keys from j. Their bits are quicker to read than their
 * terms. */
INLINE bool hides_run(const work *w, int i, int j, int count) {
    const long column = w->seq.left_pad + j;
    const uint hidden = BIAS_TYPE == TYPE_F16    ? 0xfc00fc00
                        : BIAS_TYPE == TYPE_BF16 ? 0xff80ff80
                                                 : as_uint(-INFINITY);
    return (WITH_MASK && given(w, OPERAND_MASK) &&
            repeats_word(pair_row(w, OPERAND_MASK, i) + column, count, 0)) ||
           (WITH_BIAS && given(w, OPERAND_BIAS) &&
            repeats_word(pair_row(w, OPERAND_BIAS, i) + ROW_BYTES(BIAS_TYPE, column),
                         ROW_BYTES(BIAS_TYPE, count), hidden));
}

#endif
