/* The addresses of a work-group's rows and keys. */
#ifndef CLATTN_COMMON_ADDRESSING_H
#define CLATTN_COMMON_ADDRESSING_H

#include "cl/common/tile_scheduler.h"

INLINE ulong row_stride(const work *w, int tensor) {
    return w->args.strides[tensor].along[ROW_AXIS];
}

INLINE global uchar *row_at(const work *w, int tensor, int block, int head, int row) {
    return start_of(w, tensor) + (uint)block * w->args.strides[tensor].along[BATCH_AXIS] +
           (uint)head * w->args.strides[tensor].along[HEAD_AXIS] + (uint)row * row_stride(w, tensor);
}

/* Query i's row of Q, the output or lse. */
INLINE global uchar *query_row(const work *w, int tensor, int i) {
    return row_at(w, tensor, w->b, w->h, w->seq.q_start + i);
}

/* Query i's row of the dense mask or the bias, which are never packed. Key j's column is left_pad + j. */
INLINE global uchar *pair_row(const work *w, int tensor, int i) {
    return row_at(w, tensor, w->b, w->h, i);
}

/* Without these, a sequence's keys are always a fixed stride apart. */
#define KEYS_MAY_SCATTER (WITH_PAGES | WITH_RING)

INLINE key_place place_of(const work *w, int j) {
    return place_of_key(&w->args, &w->seq, WITH_PAGES ? table_of(w, OPERAND_PAGES) : 0,
                        WITH_RING && w->args.ring_turn.value, w->b, j);
}

/* Key j's row of K or V. j must be below the sequence's length, or a draft's. */
BRANCHING global uchar *key_row(const work *w, int tensor, int j) {
    const key_place place = place_of(w, j);
    return row_at(w, tensor, place.block, w->kv_head, place.row);
}

/* Whether every row of the tensor starts at a multiple of `bytes`, as wide loads and stores need. */
INLINE bool rows_aligned(const work *w, int tensor, uint bytes) {
    const ulong *strides = w->args.strides[tensor].along;
    const uint steps = (uint)(strides[BATCH_AXIS] | strides[HEAD_AXIS] | strides[ROW_AXIS]);
    return ((steps | (uint)(size_t)start_of(w, tensor)) & (bytes - 1)) == 0;
}

/* The type and the row length of Q, K, V, the output, or the gradient of one. */
#ifdef OWN_TENSORS
#define IS_OR_GRADIENT_OF(name, tensor) ((tensor) == OPERAND_##name)
#else
#define IS_OR_GRADIENT_OF(name, tensor) ((tensor) == OPERAND_##name || (tensor) == OPERAND_D##name)
#endif
#define IS_K(tensor) IS_OR_GRADIENT_OF(K, tensor)
#define IS_V(tensor) IS_OR_GRADIENT_OF(V, tensor)
#define IS_OUT(tensor) IS_OR_GRADIENT_OF(OUT, tensor)
#define IS_KV(tensor) (IS_K(tensor) || IS_V(tensor))
#define TYPE_OF(tensor) (IS_K(tensor) ? K_TYPE : IS_V(tensor) ? V_TYPE : Q_TYPE)
#define DIM_OF(tensor) (IS_V(tensor) || IS_OUT(tensor) ? VALUE_DIM : HEAD_DIM)

/* Row `index` of any of those: a key, or a query of one of the packed heads. */
INLINE global const uchar *input_row(const work *w, int tensor, int index) {
    if (IS_KV(tensor))
        return key_row(w, tensor, index);
    return row_at(w, tensor, w->b, w->h + (int)(index % packed_heads(w)),
                  w->seq.q_start + (int)(index / packed_heads(w)));
}

/* Which of those rows may be read, for a tile that sees `keys`. The others are taken as zeros. */
INLINE key_ranges rows_needed(const work *w, int tensor, key_ranges keys) {
    const key_ranges queries = {w->seq.q_len * (int)packed_heads(w), 0, 0};
    return IS_KV(tensor) ? keys : queries;
}

BRANCHING bool is_needed(const work *w, int tensor, key_ranges keys, int index) {
    const key_ranges rows = rows_needed(w, tensor, keys);
    return SEES(rows, index);
}

#endif
