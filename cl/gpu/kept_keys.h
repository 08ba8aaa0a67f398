/* What streamed_keys.h does, for TILE_K_LOCAL: the pieces of K lie side by side in `right`, and stay. Where V
 * is a view of K, as in MLA, it is then already there.
 *
 * Such a wide accumulator leaves Intel's GPUs few registers. So they fetch nothing during a product, and
 * loops get bounds that the compiler cannot know, which keeps it from unrolling them. */
#ifndef CLATTN_GPU_KEPT_KEYS_H
#define CLATTN_GPU_KEPT_KEYS_H

#include "cl/gpu/fma_gemm.h"

#include "cl/gpu/accumulator.h"
#include "cl/gpu/view.h"

#define FETCHES_AHEAD (!MAYBE_FEW_REGISTERS)
#define KEYS_AT_ONCE (MAYBE_FEW_REGISTERS ? 1 : 4)
#define VECTORS_AT_ONCE 4

/* The row from which a work-item fetches in each round, or null. It is the same for all pieces of a tile. */
typedef global const uchar *source;

INLINE void find_sources(const work *w, int kind, int tensor, key_ranges keys, int tile, source *rows) {
    EACH(round, PIECE_ROUNDS(kind)) {
        const int2 place = place_in_piece(fresh_item_id(tile), kind, round);
        const int index = (kind == OWN ? w->first_row : tile) + place.y;
        rows[round] =
            in_piece(kind, place) && is_needed(w, tensor, keys, index) ? input_row(w, tensor, index) : 0;
    }
}

BRANCHING float4 fetch_from(const work *w, int kind, int tensor, source row, int d) {
    return row && is_column(kind, tensor, d) ? load_four(tensor, row, d, takes_wide_loads(w, tensor, 4)) : 0;
}

INLINE void fetch_keys(const work *w, const source *queries, const source *keys, int d, fetched *next) {
    const uint item = fresh_item_id(d);
    EACH(round, PIECE_ROUNDS(OWN))
        next->left[round] =
            fetch_from(w, OWN, OPERAND_Q, queries[round], d + 4 * place_in_piece(item, OWN, round).x);
    EACH(round, PIECE_ROUNDS(OTHERS))
        next->right[round] =
            fetch_from(w, OTHERS, OPERAND_K, keys[round], d + 4 * place_in_piece(item, OTHERS, round).x);
}

INLINE void start_tiles(const work *w, key_ranges keys, int tile, fetched *next) {
}

INLINE void multiply_keys(const work *w, key_ranges keys, int tile, accumulator *t, fetched *next,
                          local float4 *left, local float4 *right) {
    source query_rows[PIECE_ROUNDS(OWN)], key_rows[PIECE_ROUNDS(OTHERS)];
    find_sources(w, OWN, OPERAND_Q, keys, tile, query_rows);
    find_sources(w, OTHERS, OPERAND_K, keys, tile, key_rows);
    if (FETCHES_AHEAD)
        fetch_keys(w, query_rows, key_rows, 0, next);
    NO_UNROLL
    for (int d = 0; d < tied_to(HEAD_DIM, tile); d += TILE_DEPTH) {
        if (!FETCHES_AHEAD)
            fetch_keys(w, query_rows, key_rows, d, next);
        group_barrier();
        store_piece(OWN, tile, next, left);
        store_piece(OTHERS, tile, next, right + d / 4);
        group_barrier();
        if (FETCHES_AHEAD && d + TILE_DEPTH < HEAD_DIM)
            fetch_keys(w, query_rows, key_rows, d + TILE_DEPTH, next);
        OVER_USED_ROWS(w, fma_qk, t->scores, left, right + d / 4);
    }
}

/* The float4 of K's rows at which this slice of V starts, or -1 if V must be loaded. */
INLINE int slice_in_keys(const work *w) {
    const int offset = VALUE_SLICES * SLICE_DIM == VALUE_DIM ? view_offset(w) : -1;
    return offset < 0 ? -1 : offset / 4 + w->slice * SLICE4;
}

/* One float4 of V, which is at `to` unless the work-item `loads` it. See tile_sees. */
BRANCHING void place_value(const work *w, key_ranges keys, int tile, bool loads, int2 place,
                           local float4 *to) {
    const int j = tile + place.y, d = w->slice * SLICE_DIM + 4 * place.x;
    const float4 value =
        loads ? fetch_four(w, SUMMED, OPERAND_V, keys, j, d, takes_wide_loads(w, OPERAND_V, 4)) : *to;
    *to = !is_mixed(w, tile) || all(isfinite(value)) || tile_sees(w, j) ? value : 0;
}

INLINE void place_values(const work *w, key_ranges keys, int tile, bool loads, local float4 *values) {
    const uint count = loads || is_mixed(w, tile) ? TILE_KEYS * SLICE4 : 0;
    NO_UNROLL
    for (uint n = fresh_item_id(tile); n < count; n += GROUP_ITEMS)
        place_value(w, keys, tile, loads, (int2)(n % SLICE4, n / SLICE4),
                    values + n / SLICE4 * OTHERS_PITCH + n % SLICE4);
}

/* As fma_pv, with a few vectors of one key at a time. */
INLINE void fma_kept_pv(int rows, float4 acc[ITEM_ROWS][ACC_VECTORS], local const float4 *left,
                        local const float4 *values, int tile) {
    const uint item = fresh_item_id(tile);
    EACH(part, DIVIDE_UP(ACC_VECTORS, VECTORS_AT_ONCE)) {
        UNROLL_BY(KEYS_AT_ONCE)
        for (int key = 0; key < tied_to(TILE_KEYS, tile); key++) {
            float weight[ITEM_ROWS];
            EACH_BELOW(r, rows, ITEM_ROWS)
                weight[r] = ((local const float *)left)[place_of_dot(item, r, 0).x * 4 * PITCH + key];
            EACH_BELOW(later, ACC_VECTORS - part * VECTORS_AT_ONCE, VECTORS_AT_ONCE) {
                const int n = part * VECTORS_AT_ONCE + later;
                const float4 value = values[key * OTHERS_PITCH + place_of_dot(item, 0, n).y];
                EACH_BELOW(r, rows, ITEM_ROWS)
                    acc[r][n] += weight[r] * value;
            }
        }
    }
}

INLINE void multiply_values(const work *w, key_ranges keys, int tile, int following, accumulator *t,
                            fetched *next, local float4 *left, local float4 *right) {
    const int v_in_k = slice_in_keys(w);
    local float4 *const values = right + max(v_in_k, 0);
    group_barrier();
    store_weights(t->scores, left);
    place_values(w, keys, tile, v_in_k < 0, values);
    group_barrier();
    OVER_USED_ROWS(w, fma_kept_pv, t->acc, left, values, tile);
}

#endif
