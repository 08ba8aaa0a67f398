/* Matrix products in float32 on any GPU, with results in registers as fma_layout.h places them.
 *
 * A work-group owns TILE_ROWS rows, and meets TILE_KEYS others at a time. Operands pass through local memory
 * in pieces of TILE_DEPTH steps, so any head size fits: `left` holds the own rows or their weights, and
 * `right` the others. With TILE_K_LOCAL, it holds their whole rows: see kept_keys.h. */
#ifndef CLATTN_GPU_FMA_GEMM_H
#define CLATTN_GPU_FMA_GEMM_H

#include "cl/common/dense_mask.h"
#include "cl/gpu/fma_layout.h"

/* Local memory is in float4. A pitch that is odd puts neighbouring rows in different banks. */
#define DEPTH4 (TILE_DEPTH / 4)
#define SLICE4 (SLICE_DIM / 4)
#define PITCH (DEPTH4 + 1)
#define LEFT_SIZE (TILE_ROWS * PITCH)
#if TILE_K_LOCAL
#define OTHERS_PITCH (MAX_OF(ROUND_UP(HEAD_DIM, TILE_DEPTH) / 4, SLICE4) + 1)
#define SUMMED_KEYS TILE_KEYS
#else
#define OTHERS_PITCH PITCH
#define SUMMED_KEYS TILE_DEPTH
#endif
#define RIGHT_SIZE MAX_OF(TILE_KEYS *OTHERS_PITCH, SUMMED_KEYS *SLICE4)

/* A piece has some columns of the own rows or of the others, for dot products; or a slice of some of the
 * others, to be summed under weights. */
enum { OWN, OTHERS, SUMMED };

#define PIECE_ROWS(kind) ((kind) == OWN ? TILE_ROWS : (kind) == OTHERS ? TILE_KEYS : SUMMED_KEYS)
#define PIECE_WIDTH(kind) ((kind) == SUMMED ? SLICE4 : DEPTH4)
#define PIECE_PITCH(kind) ((kind) == OWN ? PITCH : (kind) == OTHERS ? OTHERS_PITCH : SLICE4)

/* The neighbouring float4 that a work-item copies. In decoding, where the loads set the pace, four of them
 * share one load of their block's scale. */
#if DECODES && !TILE_K_LOCAL && (IN_BLOCKS(K_TYPE) || IN_BLOCKS(V_TYPE)) && TILE_DEPTH % 16 == 0
#define RUN_QUADS(kind) ((kind) != OWN && IN_BLOCKS((kind) == OTHERS ? K_TYPE : V_TYPE) ? 4 : 1)
#else
#define RUN_QUADS(kind) 1
#endif
#define PIECE_RUNS(kind) (PIECE_ROWS(kind) * PIECE_WIDTH(kind) / RUN_QUADS(kind))
#define PIECE_ROUNDS(kind) (DIVIDE_UP(PIECE_RUNS(kind), GROUP_ITEMS) * RUN_QUADS(kind))

/* This work-item's share of the next pieces, which it fetches while the last ones are multiplied. */
typedef struct fetched {
    float4 left[PIECE_ROUNDS(OWN)];
    float4 right[MAX_OF(PIECE_ROUNDS(OTHERS), PIECE_ROUNDS(SUMMED))];
} fetched;

/* The (column, row) of a piece that this work-item copies in one round. Neighbours take neighbouring columns.
 */
INLINE int2 place_in_piece(uint item, int kind, int round) {
    const uint width = PIECE_WIDTH(kind) / RUN_QUADS(kind), runs = round / RUN_QUADS(kind),
               index = item + runs * GROUP_ITEMS;
    const int2 run = GROUP_ITEMS % width == 0
                         ? (int2)(item % width, item / width + runs * (GROUP_ITEMS / width))
                         : (int2)(index % width, index / width);
    return (int2)(run.x * RUN_QUADS(kind) + round % RUN_QUADS(kind), run.y);
}

INLINE bool in_piece(int kind, int2 place) {
    return PIECE_RUNS(kind) % GROUP_ITEMS == 0 || place.y < PIECE_ROWS(kind);
}

INLINE bool is_column(int kind, int tensor, int d) {
    const int dim = DIM_OF(tensor);
    const bool ragged = kind == SUMMED ? dim != VALUE_SLICES * SLICE_DIM : dim % TILE_DEPTH;
    return !ragged || d < dim;
}

INLINE float4 load_four(int tensor, global const uchar *row, int d, bool aligned) {
    const int type = TYPE_OF(tensor);
    if (IN_BLOCKS(type))
        return load_from_block4(type, row, d);
    return aligned ? load_aligned4(type, row, d) : load_padded4(type, row, d, DIM_OF(tensor));
}

BRANCHING float4 fetch_four(const work *w, int kind, int tensor, key_ranges keys, int index, int d,
                            bool aligned) {
    if (!is_needed(w, tensor, keys, index) || !is_column(kind, tensor, d))
        return 0;
    return load_four(tensor, input_row(w, tensor, index), d, aligned);
}

BRANCHING float16 fetch_sixteen(const work *w, int kind, int tensor, key_ranges keys, int index, int d) {
    if (!is_needed(w, tensor, keys, index) || !is_column(kind, tensor, d))
        return 0;
    return load_from_block16(TYPE_OF(tensor), input_row(w, tensor, index), d);
}

INLINE void fetch_piece(const work *w, int kind, int tensor, key_ranges keys, int first_row, int first_column,
                        fetched *next) {
    const bool aligned = takes_wide_loads(w, tensor, 4);
    const uint item = fresh_item_id(first_row | first_column);
    float4 *to = kind == OWN ? next->left : next->right;
    EACH(run, PIECE_ROUNDS(kind) / RUN_QUADS(kind)) {
        const int2 place = place_in_piece(item, kind, run * RUN_QUADS(kind));
        const int index = first_row + place.y, d = first_column + 4 * place.x;
        if (RUN_QUADS(kind) == 1)
            to[run] = in_piece(kind, place) ? fetch_four(w, kind, tensor, keys, index, d, aligned) : 0;
        else
            vstore16(in_piece(kind, place) ? fetch_sixteen(w, kind, tensor, keys, index, d) : 0, run,
                     (float *)to);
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
            to[place.y * PIECE_PITCH(kind) + place.x] = (kind == OWN ? next->left : next->right)[round];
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

/* In decoding, a product leaves out a work-item's later rows where no work-item has a query in them. */
#define OVER_USED_ROWS(w, product, ...)                                                                      \
    if (DECODES && ITEM_ROWS > 1 && rows_with_queries(w) <= DOWN)                                            \
        product(1, __VA_ARGS__);                                                                             \
    else if (DECODES && ITEM_ROWS > 3 && rows_with_queries(w) <= ITEM_ROWS / 2 * DOWN)                       \
        product(ITEM_ROWS / 2, __VA_ARGS__);                                                                 \
    else                                                                                                     \
        product(ITEM_ROWS, __VA_ARGS__)

/* S += Q K' over one piece, or likewise any own rows with the others. In both products, a work-item takes
 * its first `rows` rows, which is a constant. */
INLINE void fma_qk(int rows, float dots[ITEM_ROWS][ITEM_KEYS], local const float4 *left,
                   local const float4 *right) {
    UNROLL_BY(2)
    for (int d = 0; d < DEPTH4; d++) {
        float4 others[ITEM_KEYS];
        EACH(n, ITEM_KEYS)
            others[n] = right[item_key(n) * OTHERS_PITCH + d];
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
    const int count = SUMMED_KEYS / TILE_ACROSS;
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
