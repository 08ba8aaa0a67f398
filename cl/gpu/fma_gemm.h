/* Matrix products in float32 on any GPU, with results in registers as fma_layout.h places them.
 *
 * A work-group owns TILE_ROWS rows, and meets TILE_KEYS others at a time. Operands pass through local memory
 * in pieces of TILE_DEPTH steps, so any head size fits: `left` holds the own rows or their weights, and
 * `right` the others. */
#ifndef CLATTN_GPU_FMA_GEMM_H
#define CLATTN_GPU_FMA_GEMM_H

#include "cl/common/dense_mask.h"
#include "cl/gpu/fma_layout.h"

/* Local memory is in float4. A pitch that is odd puts neighbouring rows in different banks. */
#define DEPTH4 (TILE_DEPTH / 4)
#define SLICE4 (SLICE_DIM / 4)
#define PITCH (DEPTH4 + 1)
#define LEFT_SIZE (TILE_ROWS * PITCH)
#define RIGHT_SIZE MAX_OF(TILE_KEYS *PITCH, TILE_DEPTH *SLICE4)

/* A piece has some columns of the own rows or of the others, for dot products; or a slice of some of the
 * others, to be summed under weights. */
enum { OWN, OTHERS, SUMMED };

#define PIECE_ROWS(kind) ((kind) == OWN ? TILE_ROWS : (kind) == OTHERS ? TILE_KEYS : TILE_DEPTH)
#define PIECE_WIDTH(kind) ((kind) == SUMMED ? SLICE4 : DEPTH4)
#define PIECE_SIZE(kind) (PIECE_ROWS(kind) * PIECE_WIDTH(kind))
#define PIECE_ROUNDS(kind) DIVIDE_UP(PIECE_SIZE(kind), GROUP_ITEMS)

/* This work-item's share of the next pieces, which it fetches while the last ones are multiplied. */
typedef struct fetched {
    float4 left[PIECE_ROUNDS(OWN)];
    float4 right[MAX_OF(PIECE_ROUNDS(OTHERS), PIECE_ROUNDS(SUMMED))];
} fetched;

/* The (column, row) of a piece that this work-item copies in one round. Neighbours take neighbouring columns.
 */
INLINE int2 place_in_piece(uint item, int kind, int round) {
    const uint width = PIECE_WIDTH(kind);
    if (GROUP_ITEMS % width == 0)
        return (int2)(item % width, item / width + round * (GROUP_ITEMS / width));
    const uint index = item + round * GROUP_ITEMS;
    return (int2)(index % width, index / width);
}

INLINE bool in_piece(int kind, int2 place) {
    return PIECE_SIZE(kind) % GROUP_ITEMS == 0 || place.y < PIECE_ROWS(kind);
}

BRANCHING float4 fetch_four(const work *w, int kind, int tensor, key_ranges keys, int index, int d,
                            bool aligned) {
    const int type = TYPE_OF(tensor), dim = DIM_OF(tensor);
    const bool ragged = kind == SUMMED ? dim != VALUE_SLICES * SLICE_DIM : dim % TILE_DEPTH;
    if (!is_needed(w, tensor, keys, index) || (ragged && d >= dim))
        return 0;
    global const uchar *row = input_row(w, tensor, index);
    if (IN_BLOCKS(type))
        return load_from_block4(type, row, d);
    return aligned ? load_aligned4(type, row, d) : load_padded4(type, row, d, dim);
}

INLINE void fetch_piece(const work *w, int kind, int tensor, key_ranges keys, int first_row, int first_column,
                        fetched *next) {
    const bool aligned = takes_wide_loads(w, tensor, 4);
    const uint item = fresh_item_id(first_row | first_column);
    EACH(round, PIECE_ROUNDS(kind)) {
        const int2 place = place_in_piece(item, kind, round);
        (kind == OWN ? next->left : next->right)[round] =
            in_piece(kind, place)
                ? fetch_four(w, kind, tensor, keys, first_row + place.y, first_column + 4 * place.x, aligned)
                : 0;
    }
}

INLINE void fetch_summed(const work *w, int tensor, key_ranges keys, int first_row, fetched *next) {
    fetch_piece(w, SUMMED, tensor, keys, first_row, w->slice * SLICE_DIM, next);
}

INLINE void store_piece(int kind, int tile, const fetched *next, local float4 *to) {
    const uint item = fresh_item_id(tile);
    EACH(round, PIECE_ROUNDS(kind)) {
        const int2 place = place_in_piece(item, kind, round);
        if (in_piece(kind, place))
            to[place.y * (kind == SUMMED ? SLICE4 : PITCH) + place.x] =
                (kind == OWN ? next->left : next->right)[round];
    }
}

/* For a summed piece of keys, where the own rows are queries. */
INLINE void zero_hidden_keys(const work *w, int first_key, fetched *next) {
    EACH(round, PIECE_ROUNDS(SUMMED)) {
        if (!all(isfinite(next->right[round])) &&
            !tile_sees(w, first_key + place_in_piece(item_id(), SUMMED, round).y))
            next->right[round] = 0;
    }
}

/* S += Q K' over one piece, or likewise any own rows with the others. In both products, a work-item takes
 * its first `rows` rows, which is a constant. */
INLINE void fma_qk(int rows, float dots[ITEM_ROWS][ITEM_KEYS], local const float4 *left,
                   local const float4 *right) {
    UNROLL_BY(2)
    for (int d = 0; d < DEPTH4; d++) {
        float4 others[ITEM_KEYS];
        EACH(n, ITEM_KEYS)
            others[n] = right[item_key(n) * PITCH + d];
        EACH_BELOW(r, rows, ITEM_ROWS) {
            const float4 own = left[item_row(r) * PITCH + d];
            EACH(n, ITEM_KEYS)
                dots[r][n] += own.x * others[n].x;
            EACH(n, ITEM_KEYS)
                dots[r][n] += own.y * others[n].y;
            EACH(n, ITEM_KEYS)
                dots[r][n] += own.z * others[n].z;
            EACH(n, ITEM_KEYS)
                dots[r][n] += own.w * others[n].w;
        }
    }
}

/* Stores the weights of one summed piece. They then leave the registers, and the next piece's move up. */
INLINE void store_weights(float weights[ITEM_ROWS][ITEM_KEYS], local float4 *left) {
    const int count = TILE_DEPTH / TILE_ACROSS;
    EACH(r, ITEM_ROWS) {
        EACH(n, count)
            ((local float *)left)[item_row(r) * 4 * PITCH + item_key(n)] = weights[r][n];
        EACH(n, ITEM_KEYS - count)
            weights[r][n] = weights[r][n + count];
    }
}

/* O += P V over one piece, or likewise any weights with the others' rows. */
INLINE void fma_pv(int rows, float4 acc[ITEM_ROWS][ITEM_VALUES / 4], local const float4 *left,
                   local const float4 *right) {
    NO_UNROLL
    for (int four = 0; four < DEPTH4; four++) {
        float weight[ITEM_ROWS][4];
        EACH_BELOW(r, rows, ITEM_ROWS)
            vstore4(left[item_row(r) * PITCH + four], 0, weight[r]);
        EACH(key, 4)
            EACH(n, ITEM_VALUES / 4) {
                const float4 value = right[(4 * four + key) * SLICE4 + item_key(n)];
                EACH_BELOW(r, rows, ITEM_ROWS)
                    acc[r][n] += weight[r][key] * value;
            }
    }
}

#endif
