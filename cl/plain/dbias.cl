/* The bias's gradient, from the records of a finished backward pass. Along an axis with a stride of 0, it is
 * a sum. Each element has one owner, which adds its terms in order.
 *
 *     work-group:  DBIAS_COLUMNS of one row of dbias  <-  each query that shares the row
 *     work-item:   some of the columns, a vector at a time on a CPU */
#define OWN_TENSORS DBIAS_TENSORS
#include "cl/common/records.h"

typedef union lanes {
    floatv all;
    float each[LANES];
} lanes;

/* Query i's dS for a vector of columns, without the softcap's slope. */
BRANCHING floatv bias_gradients(const work *w, score_terms terms, key_ranges keys, int i, int first_column) {
    global const uchar *q = query_row(w, OPERAND_Q, i), *dout = query_row(w, OPERAND_DOUT, i);
    lanes added, dots, dweights, distances;
    NO_UNROLL
    for (int n = 0; n < LANES; n++) {
        const int j = first_column + n - w->seq.left_pad;
        added.each[n] = column_term(w, keys, i, first_column + n);
        dots.each[n] = dweights.each[n] = 0;
        distances.each[n] = WITH_ALIBI ? distance_of(w, i, j) : 0;
        if (added.each[n] == -INFINITY)
            continue;
        dots.each[n] = dot_rows(OPERAND_Q, q, OPERAND_K, key_row(w, OPERAND_K, j));
        dweights.each[n] =
            dot_rows(OPERAND_OUT, dout, OPERAND_V, key_row(w, OPERAND_V, j)) * dropout_factor(w, i, j);
    }
    global const float *record = record_of(w, i);
    const floatv scores = ADD_TERM(finish_score(terms, dots.all * terms.dot_scale, distances.all), added.all);
    return score_gradient(saved_weight(scores, record[RECORD_BASE], record[RECORD_FACTOR]), dweights.all,
                          record[RECORD_DELTA], bias_scale(w));
}

typedef struct long_sums {
    floatv earlier, recent;
} long_sums;

/* Over the queries of one head. */
INLINE void add_queries(const work *w, int2 rows, int column, long_sums *total) {
    const score_terms terms = score_terms_of(w);
    for (int i = rows.x; i < min(rows.y, w->seq.q_len); i++)
        ADD_TO_SUM(floatv, total, bias_gradients(w, terms, keys_of_query(&w->seq, i), i, column));
}

/* Takes the next digit of `group`, and returns the indices along that axis which the work-group adds up. */
INLINE int2 take_indices(const work *w, int axis, int extent, uint *group) {
    if (!w->args.strides[OPERAND_DBIAS].along[axis])
        return (int2)(0, extent);
    const int index = *group % extent;
    *group /= extent;
    return (int2)(index, index + 1);
}

KERNEL dbias(KERNEL_PARAMETERS) {
    WORK_OF_LAUNCH(own);
    uint group = own.args.grid.first_group + (uint)get_group_id(0);
    const int columns = slot_count(&own.args), parts = DIVIDE_UP(columns, DBIAS_COLUMNS);
    const int2 rows = take_indices(&own, ROW_AXIS, own.args.q_len, &group);
    const int first = group % parts * DBIAS_COLUMNS;
    group /= parts;
    const int2 heads = take_indices(&own, HEAD_AXIS, own.args.heads, &group),
               batch = take_indices(&own, BATCH_AXIS, own.args.batch, &group);

    global uchar *row = row_at(&own, OPERAND_DBIAS, batch.x, heads.x, rows.x);
    const int end = min(first + DBIAS_COLUMNS, columns);
    NO_UNROLL
    for (int column = first + (int)get_local_id(0) * LANES; column < end; column += GROUP_ITEMS * LANES) {
        long_sums total = {0, 0};
        for (own.b = batch.x; own.b < batch.y; own.b++) {
            find_sequence(&own);
            for (own.h = heads.x; own.h < heads.y; own.h++) {
                own.kv_head = own.h / (own.args.heads / own.args.kv_heads);
                add_queries(&own, rows, column, &total);
            }
        }
        const lanes sums = {total.earlier};
        EACH(n, LANES)
            if (column + n < end)
                store_element(BIAS_TYPE, row, column + n, sums.each[n]);
    }
}
