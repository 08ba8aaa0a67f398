/* One pair of a query and a key at a time, for the kernels that have little to do. */
#ifndef CLATTN_COMMON_SCALAR_SCORE_H
#define CLATTN_COMMON_SCALAR_SCORE_H

#include "cl/common/softmax.h"

/* Each work-item takes some of the work-group's rows, up to `end`. */
#define EACH_OWN_ROW(i, w, end)                                                                              \
    for (int i = (w)->first_row + (int)get_local_id(0);                                                      \
         i < min((w)->first_row + (int)(w)->args.grid.tile_rows, end); i += GROUP_ITEMS)

INLINE float8 load_eight(int tensor, global const uchar *row, int d) {
    return load_padded8(TYPE_OF(tensor), row, d, DIM_OF(tensor));
}

/* The same where the rows that follow come next, and from memory. */
INLINE float8 stream_eight(int tensor, global const uchar *row, int d) {
    prefetch_line(row + ROW_BYTES(TYPE_OF(tensor), d) + 4096);
    return load_eight(tensor, row, d);
}

INLINE float dot_rows(int a_tensor, global const uchar *a, int b_tensor, global const uchar *b) {
    float8 acc = 0;
    UNROLL_BY(4)
    for (int d = 0; d < DIM_OF(a_tensor); d += 8)
        acc += load_eight(a_tensor, a, d) * stream_eight(b_tensor, b, d);
    const float4 halves = acc.lo + acc.s4567;
    return (halves.x + halves.z) + (halves.y + halves.w);
}

BRANCHING float scaled_dot(const work *w, score_terms terms, int i, int j) {
    i = tied_to(i, j);
    return dot_rows(OPERAND_Q, query_row(w, OPERAND_Q, i), OPERAND_K, key_row(w, OPERAND_K, j)) *
           terms.dot_scale;
}

INLINE float score_from(const work *w, score_terms terms, int i, int j, float scaled, float term) {
    return FIRST_LANE(finish_score(terms, scaled, distance_of(w, i, j))) + term;
}

/* -inf where `term` is. */
BRANCHING float score_of_pair(const work *w, score_terms terms, int i, int j, float term) {
    return term == -INFINITY ? term : score_from(w, terms, i, j, scaled_dot(w, terms, i, j), term);
}

#endif
