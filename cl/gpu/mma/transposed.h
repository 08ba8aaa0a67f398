/* What AMD's and Intel's units share. Their results hold a column of the matrix in each lane, so they compute
 * the transposes: K Q^T, then V^T P^T. A lane then holds one query throughout, and its scores are already
 * where the second product wants its weights. V is stored transposed, so that it loads just as K does. */
#ifndef CLATTN_GPU_MMA_TRANSPOSED_H
#define CLATTN_GPU_MMA_TRANSPOSED_H

#include "cl/gpu/mma/instruction.h"

#if VALUES_TRANSPOSED

#define LANE_ROWS 1
#define LANE_COLUMNS (16 * UNIT_ROWS / UNIT_LANES)
#define KEY_RUN (VALUES_PAIRED ? LANE_COLUMNS : 1)
#define ROW_PEERS (UNIT_LANES - UNIT_ROWS)

struct query_fragment {
    uint words[B_WORDS];
};

struct column_fragment {
    uint words[LANE_COLUMNS / C_FLOATS * A_WORDS];
};

INLINE int lane_row(uint lane, int r) {
    return lane % UNIT_ROWS;
}

INLINE int lane_column(uint lane, int n) {
    return c_place(lane, n % C_FLOATS).x + n / C_FLOATS * C_FLOATS;
}

/* The lanes that share a row split its 16 elements in order, or each take all. That need not be the order
 * in which the unit counts depth, as long as both operands agree. */
INLINE local ushort *row_share(local_tile t, int row, int column) {
    const uint share = B_WORDS == 8 ? 0 : lane_id() / UNIT_ROWS * 2 * B_WORDS;
    return tile_at(t, row + lane_id() % UNIT_ROWS, share) + tile_index(t, 0, column);
}

INLINE void load_row_share(uint *words, local_tile t, int row, int column) {
    local const ushort *from = row_share(t, row, column);
#if ON_DPAS
    vstore8(*(local const uint8 *)from, 0, words); /* two loads would each be copied into the operand */
#else
    if (B_WORDS == 2)
        vstore2(*(local const uint2 *)from, 0, words);
    EACH(n, B_WORDS / 4)
        vstore4(((local const uint4 *)from)[n], n, words);
#endif
}

INLINE query_fragment load_queries(local_tile q, int row, int d, emulation_scratch scratch) {
    query_fragment f;
    load_row_share(f.words, q, row, d);
    return f;
}

INLINE void store_queries(local_tile q, int row, int d, query_fragment f) {
    local ushort *to = row_share(q, row, d);
    if (B_WORDS == 2)
        *(local uint2 *)to = vload2(0, f.words);
    EACH(n, B_WORDS / 4)
        ((local uint4 *)to)[n] = vload4(n, f.words);
}

INLINE column_fragment load_keys(local_tile k, int key, int d, emulation_scratch scratch) {
    column_fragment f;
#if ON_DPAS
    read_block(f.words, tile_at(k, key, d));
#else
    load_row_share(f.words, k, key, d);
#endif
    return f;
}

INLINE column_fragment load_values(local_tile v, int key, int d, emulation_scratch scratch) {
    return load_keys(v, d, key, scratch);
}

INLINE query_fragment pack_weights(const float *weights, int pitch, emulation_scratch scratch) {
    query_fragment f;
    EACH(n, LANE_COLUMNS / 2) {
        f.words[n] = pack_pair(COMPUTE_TYPE, weights[2 * n], weights[2 * n + 1]);
#if COMPUTE_TYPE == TYPE_BF16 && !ON_DPAS && !BACKWARD
        /* AMD has no instruction for that. A NaN weight shows in row_sum, so plain rounding will do. */
        f.words[n] =
            (as_uint(weights[2 * n]) + 0x8000) >> 16 | ((as_uint(weights[2 * n + 1]) + 0x8000) & 0xffff0000);
#endif
    }
#ifdef UNIT_RDNA3
    share_weights(f.words, scratch);
#endif
    return f;
}

INLINE void multiply_fragments(float *results, int pitch, query_fragment queries, column_fragment columns,
                               emulation_scratch scratch) {
    EACH(part, LANE_COLUMNS / C_FLOATS)
        instruction(results + part * C_FLOATS, columns.words + part * A_WORDS, queries.words, scratch);
}

#endif
#endif
