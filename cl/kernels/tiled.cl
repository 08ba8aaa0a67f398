/* FlashAttention-2's schedule for any GPU, in float32.
 *
 * A work-group owns TILE_ROWS queries. Its work-items form a grid, TILE_ACROSS wide: each holds every DOWN-th
 * query, with every TILE_ACROSS-th score and every TILE_ACROSS-th four sums, in registers. Both products pass
 * their operands through local memory TILE_DEPTH steps at a time, so any head size fits: `left` holds Q or
 * the weights, `right` K or V. The next piece is fetched into registers while this one is multiplied. */
#include "cl/lib/lanes.h"

#define DOWN (GROUP_ITEMS / TILE_ACROSS)
#define ITEM_ROWS (TILE_ROWS / DOWN)
#define ITEM_KEYS (TILE_KEYS / TILE_ACROSS)
#define ITEM_VALUES (SLICE_DIM / TILE_ACROSS)
#define ROW_PEERS (TILE_ACROSS - 1)
#define SUM_RUN 4
#define VALUES_PAIRED 0

INLINE int item_row(int r) {
    return item_id() / TILE_ACROSS + r * DOWN;
}

INLINE int item_key(int n) {
    return item_id() % TILE_ACROSS + n * TILE_ACROSS;
}

INLINE int item_value(int n) {
    return 4 * item_key(n / 4) + n % 4;
}

#include "cl/lib/register_tile.h"

/* Local memory is in float4. A pitch that is odd puts neighbouring rows in different banks. */
#define DEPTH4 (TILE_DEPTH / 4)
#define SLICE4 (SLICE_DIM / 4)
#define PITCH (DEPTH4 + 1)

#define PIECE_ROWS(tensor)                                                                                   \
    ((tensor) == OPERAND_Q ? TILE_ROWS : (tensor) == OPERAND_K ? TILE_KEYS : TILE_DEPTH)
#define PIECE_WIDTH(tensor) ((tensor) == OPERAND_V ? SLICE4 : DEPTH4)
#define PIECE_SIZE(tensor) (PIECE_ROWS(tensor) * PIECE_WIDTH(tensor))
#define ROUNDS(tensor) DIVIDE_UP(PIECE_SIZE(tensor), GROUP_ITEMS)

/* This work-item's share of the next pieces. */
typedef struct fetched {
    float4 left[ROUNDS(OPERAND_Q)];
    float4 right[MAX_OF(ROUNDS(OPERAND_K), ROUNDS(OPERAND_V))];
} fetched;

/* The (column, row) of a piece that this work-item copies in one round. Neighbours take neighbouring columns.
 */
INLINE int2 place_in_piece(uint item, int tensor, int round) {
    const uint width = PIECE_WIDTH(tensor);
    if (GROUP_ITEMS % width == 0)
        return (int2)(item % width, item / width + round * (GROUP_ITEMS / width));
    const uint index = item + round * GROUP_ITEMS;
    return (int2)(index % width, index / width);
}

INLINE bool in_piece(int tensor, int2 place) {
    return PIECE_SIZE(tensor) % GROUP_ITEMS == 0 || place.y < PIECE_ROWS(tensor);
}

BRANCHING float4 fetch_four(const work *w, int tensor, key_ranges keys, int index, int d, bool aligned) {
    const int type = TYPE_OF(tensor), dim = DIM_OF(tensor);
    if (!is_needed(w, tensor, keys, index) || (dim % (4 * PIECE_WIDTH(tensor)) && d >= dim))
        return 0;
    global const uchar *row = input_row(w, tensor, index);
    return aligned ? load_aligned4(type, row, d) : load_padded4(type, row, d, dim);
}

INLINE void fetch_piece(const work *w, int tensor, key_ranges keys, int first_row, int first_column,
                        float4 *piece) {
    const bool aligned = takes_wide_loads(w, tensor, 4);
    const uint item = fresh_item_id(first_row | first_column);
    EACH(round, ROUNDS(tensor)) {
        const int2 place = place_in_piece(item, tensor, round);
        piece[round] = in_piece(tensor, place) ? fetch_four(w, tensor, keys, first_row + place.y,
                                                            first_column + 4 * place.x, aligned)
                                               : 0;
    }
}

INLINE void store_piece(int tensor, int tile, const float4 *piece, local float4 *to) {
    const uint item = fresh_item_id(tile);
    EACH(round, ROUNDS(tensor)) {
        const int2 place = place_in_piece(item, tensor, round);
        if (in_piece(tensor, place))
            to[place.y * (tensor == OPERAND_V ? SLICE4 : PITCH) + place.x] = piece[round];
    }
}

INLINE void fetch_keys(const work *w, key_ranges keys, int tile, int d, fetched *next) {
    fetch_piece(w, OPERAND_Q, keys, w->first_row, d, next->left);
    fetch_piece(w, OPERAND_K, keys, tile, d, next->right);
}

INLINE void fetch_values(const work *w, key_ranges keys, int first_key, fetched *next) {
    fetch_piece(w, OPERAND_V, keys, first_key, w->slice * SLICE_DIM, next->right);
}

INLINE void drop_hidden_values(const work *w, int first_key, float4 *piece) {
    EACH(round, ROUNDS(OPERAND_V)) {
        if (!all(isfinite(piece[round])) &&
            !tile_sees(w, first_key + place_in_piece(item_id(), OPERAND_V, round).y))
            piece[round] = 0;
    }
}

INLINE void add_dots(register_tile *t, local const float4 *q, local const float4 *k) {
    _Pragma("unroll 2") for (int d = 0; d < DEPTH4; d++) {
        float4 keys[ITEM_KEYS];
        EACH(n, ITEM_KEYS)
            keys[n] = k[item_key(n) * PITCH + d];
        EACH(r, ITEM_ROWS) {
            const float4 query = q[item_row(r) * PITCH + d];
            EACH(n, ITEM_KEYS)
                t->scores[r][n] += query.x * keys[n].x;
            EACH(n, ITEM_KEYS)
                t->scores[r][n] += query.y * keys[n].y;
            EACH(n, ITEM_KEYS)
                t->scores[r][n] += query.z * keys[n].z;
            EACH(n, ITEM_KEYS)
                t->scores[r][n] += query.w * keys[n].w;
        }
    }
}

/* Stores the weights of the piece's keys. They then leave the registers, and the next piece's move up. */
INLINE void store_weights(register_tile *t, local float *to) {
    const int count = TILE_DEPTH / TILE_ACROSS;
    EACH(r, ITEM_ROWS) {
        EACH(n, count)
            to[item_row(r) * 4 * PITCH + item_key(n)] = t->scores[r][n];
        EACH(n, ITEM_KEYS - count)
            t->scores[r][n] = t->scores[r][n + count];
    }
}

INLINE void add_values(register_tile *t, local const float4 *weights, local const float4 *v) {
    NO_UNROLL
    for (int four = 0; four < DEPTH4; four++) {
        float weight[ITEM_ROWS][4];
        EACH(r, ITEM_ROWS)
            vstore4(weights[item_row(r) * PITCH + four], 0, weight[r]);
        EACH(key, 4)
            EACH(n, ITEM_VALUES / 4) {
                const float4 value = v[(4 * four + key) * SLICE4 + item_key(n)];
                EACH(r, ITEM_ROWS)
                    t->sums[r][n] += weight[r][key] * value;
            }
    }
}

SUBGROUP_ATTRIBUTE KERNEL attend(KERNEL_PARAMETERS) {
    local float4 left[TILE_ROWS * PITCH];
    local float4 right[MAX_OF(TILE_KEYS * PITCH, TILE_DEPTH * SLICE4)];
    local key_ranges row_keys[TILE_ROWS];
    /* Reductions come between the products, when `left` is free. */
    local uint *const scratch = (local uint *)left;

    FIND_WORK(w);
    if (MAY_LEAVE_EARLY && is_idle(w))
        return;
    const score_terms terms = score_terms_of(w);
    const tile_keys keys = keys_of_tile(&w->seq, w->first_row, TILE_ROWS);
    register_tile t;
    fetched next;
    start_rows(w, &t, row_keys);
    int tile = next_shown_tile(w, TILE_ROWS, keys.any, 0);
    fetch_keys(w, keys.any, tile, 0, &next);

    while (tile < keys.any.near_end) {
        const int following = next_shown_tile(w, TILE_ROWS, keys.any, tile + TILE_KEYS);
        clear_scores(&t);
        NO_UNROLL
        for (int d = 0; d < HEAD_DIM; d += TILE_DEPTH) {
            group_barrier();
            store_piece(OPERAND_Q, tile, next.left, left);
            store_piece(OPERAND_K, tile, next.right, right);
            group_barrier();
            if (d + TILE_DEPTH < HEAD_DIM)
                fetch_keys(w, keys.any, tile, d + TILE_DEPTH, &next);
            add_dots(&t, left, right);
        }

        fetch_values(w, keys.any, tile, &next);
        finish_scores(w, &t, terms, keys.all, row_keys, tile);
        weigh_scores(&t, scratch);

        NO_UNROLL
        for (int key = 0; key < TILE_KEYS; key += TILE_DEPTH) {
            if (is_mixed(w, tile))
                drop_hidden_values(w, tile + key, next.right);
            group_barrier();
            store_weights(&t, (local float *)left);
            store_piece(OPERAND_V, tile, next.right, right);
            group_barrier();
            if (key + TILE_DEPTH < TILE_KEYS)
                fetch_values(w, keys.any, tile + key + TILE_DEPTH, &next);
            else
                fetch_keys(w, keys.any, following, 0, &next);
            add_values(&t, left, right);
        }
        tile = following;
    }
    store_rows(w, &t, scratch);
}
