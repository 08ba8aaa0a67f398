/* Merges two results over disjoint keys, weighted by their log-sum-exp.
 *
 *     work-group:  one row of (out_a, lse_a) and of (out_b, lse_b)  ->  (out, lse)
 *     work-item:   some of the columns */
#define OWN_TENSORS MERGE_TENSORS
#include "cl/common/elements.h"

INLINE float weighted(const work *w, int tensor, float share, int d) {
    return share == 0 ? 0 : share * load_element(Q_TYPE, query_row(w, tensor, w->first_row), d);
}

/* FlashAttention marks a row that sees nothing with +inf. */
INLINE float lse_of_part(const work *w, int tensor) {
    const float lse = *(global const float *)query_row(w, tensor, w->first_row);
    return lse == INFINITY ? -INFINITY : lse;
}

KERNEL merge(KERNEL_PARAMETERS) {
    FIND_WORK(w);
    const int i = w->first_row;
    const float a = lse_of_part(w, OPERAND_LSE_A), b = lse_of_part(w, OPERAND_LSE_B);
    const float max_lse = fmax(a, b);
    const float weight_a = a == -INFINITY ? 0 : exp(a - max_lse),
                weight_b = b == -INFINITY ? 0 : exp(b - max_lse);
    const float row_sum = weight_a + weight_b, inverse = row_sum == 0 ? 0 : 1 / row_sum;
    barrier(CLK_GLOBAL_MEM_FENCE); /* lse may be one of the parts' */

    for (int d = (int)get_local_id(0); d < VALUE_DIM; d += GROUP_ITEMS)
        store_element(Q_TYPE, query_row(w, OPERAND_OUT, i), d,
                      weighted(w, OPERAND_OUT_A, weight_a * inverse, d) +
                          weighted(w, OPERAND_OUT_B, weight_b * inverse, d));
    if (get_local_id(0) == 0 && given(w, OPERAND_LSE))
        *(global float *)query_row(w, OPERAND_LSE, i) = max_lse + log(row_sum);
}
