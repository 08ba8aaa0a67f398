/* In MLA, V is a view of some of K's columns. A kernel that has a tile of K then need not load V. */
#ifndef CLATTN_GPU_VIEW_H
#define CLATTN_GPU_VIEW_H

#include "cl/common/elements.h"

/* The column of K at which V starts, a multiple of 8. If V is no view of K, -1. */
BRANCHING int view_offset(const work *w) {
    if (VALUE_DIM >= HEAD_DIM || V_TYPE != K_TYPE || VALUE_DIM % 8)
        return -1;
    const ulong *k = w->args.strides[OPERAND_K].along, *v = w->args.strides[OPERAND_V].along;
    const size_t bytes = (size_t)start_of(w, OPERAND_V) - (size_t)start_of(w, OPERAND_K);
    const bool is_view = k[BATCH_AXIS] == v[BATCH_AXIS] && k[HEAD_AXIS] == v[HEAD_AXIS] &&
                         k[ROW_AXIS] == v[ROW_AXIS] && bytes <= BYTES_OF(OPERAND_K) - BYTES_OF(OPERAND_V) &&
                         bytes % ROW_BYTES(K_TYPE, MAX_OF(8, BLOCK_ELEMENTS(K_TYPE))) == 0;
    return is_view ? (uint)bytes / BLOCK_BYTES(K_TYPE) * BLOCK_ELEMENTS(K_TYPE) : -1;
}

#endif
