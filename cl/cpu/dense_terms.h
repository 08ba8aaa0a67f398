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

#endif
