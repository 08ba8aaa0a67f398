/* The backward pass on any GPU, in float32, as two kernels that mirror each other.
 *
 *     query_gradients         keys              key_gradients      TILE_ROWS keys
 *                     +----+----+----+                           +----+----+----+
 *                     |    |    |    |            queries of     |    |  | |    |
 *     TILE_ROWS       | -> | -> | -> |  dQ        every head of  |    |  | |    |
 *     queries         |    |    |    |            the GQA group  |    |  v |    |
 *                     +----+----+----+                           +----+----+----+
 *                                                                     dK, dV
 *
 * Each computes the weights and the scores' gradients for itself, so that no accumulator has two owners, and
 * no atomics are needed. fma_layout.h says how a work-group's work-items share them. */
#include "cl/common/backward.h"
#include "cl/common/block_mask.h"
#include "cl/common/draft_gradients.h"
#include "cl/common/legs.h"
#include "cl/common/parking.h"
#include "cl/gpu/dropout_tile.h"
#include "cl/gpu/fma_gemm.h"

typedef enum side { OWNS_QUERIES, OWNS_KEYS } side;

typedef struct query_state {
    float base, factor, delta;
    key_ranges keys;
} query_state;

typedef struct shared_memory {
    float4 left[LEFT_SIZE], right[RIGHT_SIZE];
    query_state queries[MAX_OF(TILE_ROWS, TILE_KEYS)];
    uchar dropped[DROPPED_BYTES];
} shared_memory;
ASSERT_LOCAL_BYTES(sizeof(shared_memory));

typedef float pair_values[ITEM_ROWS][ITEM_KEYS];
typedef float4 acc_tile[ITEM_ROWS][ITEM_VALUES / 4];

/* The own rows against one tile of the others. */
typedef struct tile_pair {
    int first_query, first_key;
    key_ranges readable;
    bool mixed, masked;
} tile_pair;

INLINE void load_query_states(const work *w, int first_query, int count, local shared_memory *m) {
    for (int row = item_id(); row < count; row += GROUP_ITEMS) {
        const int i = first_query + row;
        m->queries[row].base = record_entry(w, i, RECORD_BASE);
        m->queries[row].factor = record_entry(w, i, RECORD_FACTOR);
        m->queries[row].delta = record_entry(w, i, RECORD_DELTA);
        m->queries[row].keys = keys_of_query(&w->seq, i);
    }
}

INLINE void fetch_rows(const work *w, side s, tile_pair at, int query_tensor, int key_tensor, int d,
                       fetched *next) {
    fetch_piece(w, s == OWNS_QUERIES ? OWN : OTHERS, query_tensor, at.readable, at.first_query, d, next);
    fetch_piece(w, s == OWNS_QUERIES ? OTHERS : OWN, key_tensor, at.readable, at.first_key, d, next);
}

INLINE void find_dots(const work *w, side s, tile_pair at, int query_tensor, int key_tensor, pair_values dots,
                      local shared_memory *m) {
    fetched next;
    fetch_rows(w, s, at, query_tensor, key_tensor, 0, &next);
    EACH(r, ITEM_ROWS)
        EACH(n, ITEM_KEYS)
            dots[r][n] = 0;
    NO_UNROLL
    for (int d = 0; d < DIM_OF(key_tensor); d += TILE_DEPTH) {
        group_barrier();
        store_piece(OWN, at.first_query | at.first_key, &next, m->left);
        store_piece(OTHERS, at.first_query | at.first_key, &next, m->right);
        group_barrier();
        if (d + TILE_DEPTH < DIM_OF(key_tensor))
            fetch_rows(w, s, at, query_tensor, key_tensor, d + TILE_DEPTH, &next);
        fma_qk(dots, m->left, m->right);
    }
}

/* A query that sees nothing may hold NaN, which a weight of zero would not cancel. */
INLINE void zero_idle_queries(int first_row, local const shared_memory *m, fetched *next) {
    EACH(round, PIECE_ROUNDS(SUMMED)) {
        const int row = min(first_row + place_in_piece(item_id(), SUMMED, round).y, TILE_KEYS - 1);
        next->right[round] = m->queries[row].factor == 0 ? 0 : next->right[round];
    }
}

/* Adds the others' rows of the tensor under `weights`, which are used up. */
INLINE void add_rows(const work *w, tile_pair at, int tensor, pair_values weights, acc_tile acc,
                     local shared_memory *m) {
    const int first = tensor == OPERAND_K ? at.first_key : at.first_query;
    fetched next;
    fetch_summed(w, tensor, at.readable, first, &next);
    NO_UNROLL
    for (int row = 0; row < TILE_KEYS; row += TILE_DEPTH) {
        if (tensor == OPERAND_K && at.mixed)
            zero_hidden_keys(w, first + row, &next);
        if (tensor != OPERAND_K && (at.masked || at.mixed))
            zero_idle_queries(row, m, &next);
        group_barrier();
        store_weights(weights, m->left);
        store_piece(SUMMED, first, &next, m->right);
        group_barrier();
        if (row + TILE_DEPTH < TILE_KEYS)
            fetch_summed(w, tensor, at.readable, first + row + TILE_DEPTH, &next);
        fma_pv(acc, m->left, m->right);
    }
}

/* The (query, key) of a work-item's pair, from the tiles' first. */
INLINE int2 place_of_pair(side s, uint item, int r, int n) {
    const int2 place = place_of_dot(item, r, n);
    return s == OWNS_QUERIES ? place : place.yx;
}

/* From dot(q, k) and dot(dout, v) to the weight that V had, but for dropout's gain, and the score's gradient.
 */
BRANCHING float2 differentiate_pair(const work *w, score_terms terms, tile_pair at, int2 place, float2 dots,
                                    float gain, local const shared_memory *m) {
    local const query_state *query = &m->queries[place.x];
    const int i = at.first_query + place.x, j = at.first_key + place.y;
    const bool in_range = !at.masked || SEES(query->keys, j);
    const float term = at.mixed ? pair_term(w, in_range, i, j) : in_range ? 0 : -INFINITY;
    const float scaled = dots.x * terms.dot_scale;
    const float score = ADD_TERM(finish_score(terms, scaled, distance_of(w, i, j)), term);
    const float weight = saved_weight(score, query->base, query->factor);
    return (float2)(gain == 0 ? 0 : weight,
                    score_gradient(weight, dots.y * gain, query->delta, softcap_slope(terms, scaled)));
}

INLINE void differentiate(const work *w, side s, tile_pair at, pair_values weights, pair_values gradients,
                          local shared_memory *m) {
    const int keys = s == OWNS_QUERIES ? TILE_KEYS : TILE_ROWS;
    draw_dropped(w, at.first_query, at.first_key, keys, m->dropped);
    find_dots(w, s, at, OPERAND_Q, OPERAND_K, weights, m);
    find_dots(w, s, at, OPERAND_DOUT, OPERAND_V, gradients, m);
    const score_terms terms = score_terms_of(w);
    const uint item = fresh_item_id(at.first_query | at.first_key);
    EACH(r, ITEM_ROWS) {
        EACH(n, ITEM_KEYS) {
            const int2 place = place_of_pair(s, item, r, n);
            const bool dropped = drops_any(w) && was_dropped(m->dropped, keys, place.x, place.y);
            const float2 pair =
                differentiate_pair(w, terms, at, place, (float2)(weights[r][n], gradients[r][n]),
                                   dropped ? 0 : dropout_gain(w), m);
            weights[r][n] = pair.x;
            gradients[r][n] = pair.y;
        }
    }
}

BRANCHING tile_pair pair_tiles(const work *w, int first_query, int queries, int first_key, int keys) {
    const tile_keys seen = keys_of_tile(&w->seq, first_query, queries);
    const bool mixed = WITH_DENSE && cells_over(w, first_query, queries, first_key, keys) == MIXED;
    /* A row past the end has no weights anyway, but a NaN in a key would get through that. */
    const bool whole = covers(seen.all, first_key, first_key + keys) && first_query + queries <= w->seq.q_len;
    const tile_pair at = {first_query, first_key, seen.any, mixed, !whole};
    return at;
}

INLINE void clear_acc(acc_tile acc) {
    EACH(r, ITEM_ROWS)
        EACH(n, ITEM_VALUES / 4)
            acc[r][n] = 0;
}

INLINE int gradient_rows(const work *w, int tensor) {
    return tensor == OPERAND_DQ ? w->seq.rows : key_gradient_rows(w);
}

INLINE global uchar *gradient_row(const work *w, int tensor, int row) {
    return tensor == OPERAND_DQ ? query_row(w, tensor, row) : key_gradient_row(w, tensor, row);
}

/* Whether an accumulator is parked when so many tiles have been added to it, and another follows. */
INLINE bool parks_after(const work *w, uint tiles) {
    return tiles > 0 && tiles % PARKING_TILES == 0 && may_park(w);
}

/* Whether anything is parked when so many have been added, and none has followed yet. */
INLINE bool has_parked(const work *w, uint tiles) {
    return tiles > PARKING_TILES && may_park(w);
}

/* Parks four columns, or else adds what is parked of them. */
BRANCHING float4 carry_four(const work *w, int tensor, bool parks, uint tiles, int2 place, float4 recent) {
    global uchar *row = gradient_row(w, tensor, place.y);
    const bool exists = place.y < gradient_rows(w, tensor);
    const float4 earlier = exists && has_parked(w, tiles) ? parked_four(tensor, row, four_from(place.x)) : 0;
    return parks ? park_four(tensor, row, exists, four_from(place.x), earlier, recent) : earlier + recent;
}

INLINE void carry_gradient(const work *w, int tensor, bool parks, uint tiles, acc_tile acc) {
    const work own = fresh_work(w, tiles);
    const int2 corner = first_acc(fresh(item_id(), tiles)) + (int2)(w->slice * SLICE_DIM, own.first_row);
    EACH_WRITTEN_OUT(k, ITEM_ROWS * ITEM_VALUES / 4, {
        const int r = k / (ITEM_VALUES / 4);
        const int n = k % (ITEM_VALUES / 4);
        acc[r][n] =
            carry_four(&own, tensor, parks, tiles, corner + (int2)(4 * n * TILE_ACROSS, r * DOWN), acc[r][n]);
    });
}

BRANCHING void store_four(const work *w, int tensor, int row, int d, float4 values) {
    global uchar *to = gradient_row(w, tensor, row);
    const float each[4] = {values.x, values.y, values.z, values.w};
    EACH(e, 4) {
        if (d + e < DIM_OF(tensor))
            store_element(TYPE_OF(tensor), to, d + e, each[e]);
    }
}

BRANCHING bool has_gradient(const work *w, int tensor, int row) {
    return tensor == OPERAND_DQ ? record_entry(w, row, RECORD_FACTOR) != 0 : row < w->seq.kv_len;
}

INLINE void store_gradient(const work *w, int tensor, acc_tile acc, uint tiles, float scale) {
    if (has_parked(w, tiles))
        carry_gradient(w, tensor, false, tiles, acc);
    EACH(r, ITEM_ROWS)
        EACH(n, ITEM_VALUES / 4) {
            const int row = w->first_row + item_row(r);
            if (row < gradient_rows(w, tensor))
                store_four(w, tensor, row, w->slice * SLICE_DIM + item_value(4 * n),
                           has_gradient(w, tensor, row) ? acc[r][n] * scale : 0);
        }
}

enum { ACC_QUADS = ITEM_ROWS * ITEM_VALUES / 4 };
ASSERT_PAUSE_QUADS(1 + 2 * ACC_QUADS);

/* A walk's next tile, and how many it has taken. */
typedef struct walk_progress {
    int tile;
    uint tiles;
} walk_progress;

INLINE bool within_leg(const work *w, walk_progress at) {
    return !pauses(w) || at.tiles < (w->args.grid.leg + 1) * w->args.grid.leg_tiles;
}

/* `second` is null for dQ. */
INLINE void keep_walk(work *w, pause_step step, walk_progress *at, acc_tile first, acc_tile second) {
    const pause p = pause_of(w, step, all_record_floats(&w->args));
    const int4 kept = keep_ints(p, 0, (int4)(at->tile, at->tiles, w->h, 0));
    at->tile = kept.x;
    at->tiles = kept.y;
    if (second)
        w->h = kept.z;
    EACH(r, ITEM_ROWS)
        EACH(n, ITEM_VALUES / 4) {
            const int quad = 1 + r * ITEM_VALUES / 4 + n;
            first[r][n] = keep_floats(p, quad, first[r][n]);
            if (second)
                second[r][n] = keep_floats(p, ACC_QUADS + quad, second[r][n]);
        }
}

SUBGROUP_ATTRIBUTE KERNEL query_gradients(KERNEL_PARAMETERS) {
    local shared_memory memory;
    FIND_MOVING_WORK(w);
    if (MAY_LEAVE_EARLY && is_idle(w))
        return;
    const key_ranges keys = keys_of_tile(&w->seq, w->first_row, TILE_ROWS).any;
    acc_tile dq;
    clear_acc(dq);
    load_query_states(w, w->first_row, TILE_ROWS, &memory);
    walk_progress walk = {next_shown_tile(w, TILE_ROWS, keys, 0), 0};
    if (resumes(w))
        keep_walk(w, RESUME, &walk, dq, 0);
    for (; walk.tile < keys.near_end && within_leg(w, walk); walk.tiles++) {
        if (parks_after(w, walk.tiles))
            carry_gradient(w, OPERAND_DQ, true, walk.tiles, dq);
        const tile_pair at = pair_tiles(w, w->first_row, TILE_ROWS, walk.tile, TILE_KEYS);
        pair_values weights, gradients;
        differentiate(w, OWNS_QUERIES, at, weights, gradients, &memory);
        add_rows(w, at, OPERAND_K, gradients, dq, &memory);
        walk.tile = next_shown_tile(w, TILE_ROWS, keys, walk.tile + TILE_KEYS);
    }
    if (pauses(w))
        keep_walk(w, PAUSE, &walk, dq, 0);
    else
        store_gradient(w, OPERAND_DQ, dq, walk.tiles, w->args.scale);
}

/* Moves on to the first tile of queries, from `from`, that has something to show. At a head's end, `w` goes
 * to the next head, up to `end_head`. */
BRANCHING int next_query_tile(work *w, query_range queries, int end_head, int from) {
    while (w->h < end_head) {
        if (from >= queries.end) {
            w->h++;
            from = queries.begin;
        } else if (cells_over(w, from, TILE_KEYS, w->first_row, TILE_ROWS) & SHOWS_SOME) {
            break;
        } else {
            from += TILE_KEYS;
        }
    }
    return from;
}

SUBGROUP_ATTRIBUTE KERNEL key_gradients(KERNEL_PARAMETERS) {
    local shared_memory memory;
    FIND_MOVING_WORK(w);
    if (MAY_LEAVE_EARLY && w->first_row >= key_gradient_rows(w))
        return;
    const query_range queries = queries_of_keys(&w->seq, w->first_row, TILE_ROWS);
    const int end_head = w->h + w->args.grid.gqa_group;
    acc_tile dk, dv;
    clear_acc(dk);
    clear_acc(dv);
    walk_progress walk = {next_query_tile(w, queries, end_head, queries.begin), 0};
    if (resumes(w))
        keep_walk(w, RESUME, &walk, dk, dv);
    for (; w->h < end_head && within_leg(w, walk); walk.tiles++) {
        if (parks_after(w, walk.tiles)) {
            carry_gradient(w, OPERAND_DK, true, walk.tiles, dk);
            carry_gradient(w, OPERAND_DV, true, walk.tiles, dv);
        }
        const tile_pair at = pair_tiles(w, walk.tile, TILE_KEYS, w->first_row, TILE_ROWS);
        pair_values weights, gradients;
        load_query_states(w, walk.tile, TILE_KEYS, &memory);
        differentiate(w, OWNS_KEYS, at, weights, gradients, &memory);
        add_rows(w, at, OPERAND_DOUT, weights, dv, &memory);
        add_rows(w, at, OPERAND_Q, gradients, dk, &memory);
        walk.tile = next_query_tile(w, queries, end_head, walk.tile + TILE_KEYS);
    }
    if (pauses(w)) {
        keep_walk(w, PAUSE, &walk, dk, dv);
        return;
    }
    store_gradient(w, OPERAND_DK, dk, walk.tiles, w->args.scale);
    /* Even without dropout: given a constant, Intel's compiler would keep a second copy of dV. */
    store_gradient(w, OPERAND_DV, dv, walk.tiles, w->args.dropout_gain);
}
