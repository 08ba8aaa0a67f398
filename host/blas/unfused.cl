/* The steps around CLBlast's two products, which take contiguous float32 matrices.
 *
 * A work-group takes one row of one head: the heads run along the first dimension, from the launch's first,
 * and the rows along the second. `matrices` has one matrix for each head of the launch. */
#include "cl/common/softmax.h"
#include "cl/gpu/subgroup.h"

#define MATRIX_PARAMETERS KERNEL_PARAMETERS, global float *workspace, ulong start

INLINE global float *matrix_row(global float *matrices, int columns) {
    return matrices + (get_group_id(0) * get_num_groups(1) + get_group_id(1)) * columns;
}

INLINE void gather(const work *w, int tensor, global float *matrices) {
    const int index = (int)get_group_id(1);
    const bool needed = is_needed(w, tensor, keys_of_tile(&w->seq, 0, w->args.q_len).any, index);
    for (int d = item_id(); d < DIM_OF(tensor); d += GROUP_ITEMS) {
        const float value = needed ? load_element(TYPE_OF(tensor), input_row(w, tensor, index), d) : 0;
        const bool hidden = tensor == OPERAND_V && dense_given(w) && !isfinite(value) && !tile_sees(w, index);
        matrix_row(matrices, DIM_OF(tensor))[d] = hidden ? 0 : value;
    }
}

KERNEL gather_q(MATRIX_PARAMETERS) {
    FIND_WORK(w);
    gather(w, OPERAND_Q, workspace + start);
}

KERNEL gather_k(MATRIX_PARAMETERS) {
    FIND_WORK(w);
    gather(w, OPERAND_K, workspace + start);
}

KERNEL gather_v(MATRIX_PARAMETERS) {
    FIND_WORK(w);
    gather(w, OPERAND_V, workspace + start);
}

/* From dot products to weights that add up to one, in place. */
KERNEL normalise(MATRIX_PARAMETERS) {
    local uint scratch[GROUP_ITEMS];
    FIND_WORK(w);
    const int i = (int)get_group_id(1), columns = w->args.kv_len;
    global float *row = matrix_row(workspace + start, columns);
    const score_terms terms = score_terms_of(w);
    const key_ranges keys = keys_of_query(&w->seq, i);

    float row_max = -INFINITY;
    for (int j = item_id(); j < columns; j += GROUP_ITEMS) {
        const float score = finish_score(terms, row[j] * terms.dot_scale, distance_of(w, i, j));
        const float term = pair_term(w, SEES(keys, j), i, j);
        row[j] = ADD_TERM(score, term);
        row_max = larger(row_max, row[j]);
    }
    reduce_lanes(TAKE_MAX, &row_max, 1, GROUP_ITEMS - 1, scratch);
    long_sum share = {0, 0};
    for (int j = item_id(); j < columns; j += GROUP_ITEMS)
        add_to_sum(&share, row[j] = weight_of(row[j], finite_max(row_max)));
    float row_sum = share.earlier;
    reduce_lanes(TAKE_SUM, &row_sum, 1, GROUP_ITEMS - 1, scratch);

    const row_result result = finish_row(w, i, row_max, row_sum);
    for (int j = item_id(); j < columns; j += GROUP_ITEMS)
        row[j] = is_dropped(w, i, j) ? 0 : OUTPUT_OF(result, row[j]);
    if (item_id() == 0 && i < w->seq.rows)
        store_lse(w, i, result.lse);
}

KERNEL scatter_out(MATRIX_PARAMETERS) {
    FIND_WORK(w);
    if ((int)get_group_id(1) >= w->seq.rows)
        return;
    global uchar *out = query_row(w, OPERAND_OUT, (int)get_group_id(1));
    for (int d = item_id(); d < VALUE_DIM; d += GROUP_ITEMS)
        store_element(Q_TYPE, out, d, w->args.kv_len ? matrix_row(workspace + start, VALUE_DIM)[d] : 0);
}
