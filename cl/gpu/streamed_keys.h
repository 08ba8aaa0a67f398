/* The two products of tiled.cl over one tile, where K and V pass through local memory piece by piece. Each
 * piece is fetched while the one before it is multiplied. */
#ifndef CLATTN_GPU_STREAMED_KEYS_H
#define CLATTN_GPU_STREAMED_KEYS_H

#include "cl/gpu/fma_gemm.h"

#include "cl/gpu/accumulator.h"

INLINE void fetch_keys(const work *w, key_ranges keys, int tile, int d, fetched *next) {
    fetch_piece(w, OWN, OPERAND_Q, keys, w->first_row, d, next);
    fetch_piece(w, OTHERS, OPERAND_K, keys, tile, d, next);
}

INLINE void start_tiles(const work *w, key_ranges keys, int tile, fetched *next) {
    fetch_keys(w, keys, tile, 0, next);
}

INLINE void multiply_keys(const work *w, key_ranges keys, int tile, accumulator *t, fetched *next,
                          local float4 *left, local float4 *right) {
    NO_UNROLL
    for (int d = 0; d < HEAD_DIM; d += TILE_DEPTH) {
        group_barrier();
        store_piece(OWN, tile, next, left);
        store_piece(OTHERS, tile, next, right);
        group_barrier();
        if (d + TILE_DEPTH < HEAD_DIM)
            fetch_keys(w, keys, tile, d + TILE_DEPTH, next);
        OVER_USED_ROWS(w, fma_qk, t->scores, left, right);
    }
    fetch_summed(w, OPERAND_V, keys, tile, next);
}

INLINE void multiply_values(const work *w, key_ranges keys, int tile, int following, accumulator *t,
                            fetched *next, local float4 *left, local float4 *right) {
    NO_UNROLL
    for (int key = 0; key < TILE_KEYS; key += TILE_DEPTH) {
        if (is_mixed(w, tile))
            zero_hidden_keys(w, tile + key, next);
        group_barrier();
        store_weights(t->scores, left);
        store_piece(SUMMED, tile, next, right);
        group_barrier();
        if (key + TILE_DEPTH < TILE_KEYS)
            fetch_summed(w, OPERAND_V, keys, tile + key + TILE_DEPTH, next);
        else
            start_tiles(w, keys, following, next);
        OVER_USED_ROWS(w, fma_pv, t->acc, left, right);
    }
}

#endif
