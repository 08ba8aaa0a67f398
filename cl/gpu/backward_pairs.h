/* What the GPU's backward kernels do for the pairs of a query and a key: which tiles of them a work-group
 * meets, and the weights and the scores' gradients in one. A layout comes first: see accumulator.h. */
#ifndef CLATTN_GPU_BACKWARD_PAIRS_H
#define CLATTN_GPU_BACKWARD_PAIRS_H

#include "cl/common/backward.h"
#include "cl/common/block_mask.h"
#include "cl/gpu/dropout_tile.h"

#ifdef UNIT_LANES
#include "cl/gpu/mma/layout.h"
#else
#include "cl/gpu/fma_layout.h"
#endif

/* A work-group owns TILE_ROWS of the one, which are its layout's rows, and meets TILE_KEYS of the other. */
typedef enum side { OWNS_QUERIES, OWNS_KEYS } side;

/* What prepare_rows has recorded of a query. */
typedef struct query_record {
    float base, factor, delta;
} query_record;

/* Queries in local memory: the own rows, or a tile of others and on a matrix unit the next one too. By field,
 * so that neighbouring queries load as a vector. */
#ifdef UNIT_LANES
enum { STATE_ROWS = MAX_OF(TILE_ROWS, 2 * TILE_KEYS) };
#else
enum { STATE_ROWS = MAX_OF(TILE_ROWS, TILE_KEYS) };
#endif
typedef struct __attribute__((aligned(16))) query_states {
    float base[STATE_ROWS], factor[STATE_ROWS], delta[STATE_ROWS];
    key_ranges keys[STATE_ROWS];
} query_states;

INLINE query_record fetch_record(const work *w, int i) {
    const query_record record = {record_entry(w, i, RECORD_BASE), record_entry(w, i, RECORD_FACTOR),
                                 record_entry(w, i, RECORD_DELTA)};
    return record;
}

INLINE void store_query_state(const work *w, int i, query_record record, int row,
                              local query_states *states) {
    states->base[row] = record.base;
    states->factor[row] = record.factor;
    states->delta[row] = record.delta;
    states->keys[row] = keys_of_query(&w->seq, i);
}

/* A barrier must follow. */
INLINE void load_query_states(const work *w, int first_query, int count, local query_states *states) {
    for (int row = item_id(); row < count; row += GROUP_ITEMS)
        store_query_state(w, first_query + row, fetch_record(w, first_query + row), row, states);
}

/* A query that sees nothing may hold NaN in Q and dout, which a weight of zero would not cancel. */
INLINE bool is_idle_query(local const query_states *states, int row) {
    return states->factor[row] == 0;
}

/* The own rows against one tile of the others. */
typedef struct tile_pair {
    int first_query, first_key;
    key_ranges readable;
    bool mixed, masked;
    int first_state; /* the row of query_states that has the first query */
} tile_pair;

BRANCHING tile_pair pair_tiles(const work *w, int first_query, int queries, int first_key, int keys) {
    const tile_keys seen = keys_of_tile(&w->seq, first_query, queries);
    const bool mixed = WITH_DENSE && cells_over(w, first_query, queries, first_key, keys) == MIXED;
    /* A row past the end has no weights anyway, but a NaN in a key would get through that. */
    const bool whole = covers(seen.all, first_key, first_key + keys) && first_query + queries <= w->seq.q_len;
    const tile_pair at = {first_query, first_key, seen.any, mixed, !whole, 0};
    return at;
}

INLINE bool is_full(tile_pair at) {
    return !at.masked && !at.mixed;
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

INLINE int keys_across(side s) {
    return s == OWNS_QUERIES ? TILE_KEYS : TILE_ROWS;
}

/* A barrier must follow. */
INLINE void draw_dropped_pairs(const work *w, side s, tile_pair at, local uchar *dropped) {
    draw_dropped(w, at.first_query, at.first_key, keys_across(s), dropped);
}

/* From dot(q, k) and dot(dout, v) to the weight that V had, but for dropout's gain, and the score's gradient.
 * `place` is the (query, key), from the tiles' first. */
BRANCHING float2 differentiate_pair(const work *w, score_terms terms, tile_pair at, int2 place, float2 dots,
                                    float gain, local const query_states *states) {
    const int i = at.first_query + place.x, j = at.first_key + place.y, state = at.first_state + place.x;
    const bool in_range = !at.masked || SEES(states->keys[state], j);
    const float term = at.mixed ? pair_term(w, in_range, i, j) : in_range ? 0 : -INFINITY;
    const float scaled = dots.x * terms.dot_scale;
    const float score = ADD_TERM(finish_score(terms, scaled, distance_of(w, i, j)), term);
    const float weight = saved_weight(score, states->base[state], states->factor[state]);
    return (float2)(gain == 0 ? 0 : weight, score_gradient(weight, dots.y * gain, states->delta[state],
                                                           softcap_slope(terms, scaled)));
}

typedef float pair_values[ITEM_ROWS][ITEM_KEYS];

/* The same for all of a work-item's pairs, in place. `corner` is the (own row, other) of its first. */
INLINE void differentiate(const work *w, side s, tile_pair at, int2 corner, pair_values weights,
                          pair_values gradients, local const query_states *states,
                          local const uchar *dropped) {
    const score_terms terms = score_terms_of(w);
    EACH(r, ITEM_ROWS) {
        EACH(n, ITEM_KEYS) {
            const int2 own = corner + (int2)(item_row(r) - item_row(0), item_key(n) - item_key(0));
            const int2 place = s == OWNS_QUERIES ? own : own.yx;
            const bool is_dropped = drops_any(w) && was_dropped(dropped, keys_across(s), place.x, place.y);
            const float2 pair =
                differentiate_pair(w, terms, at, place, (float2)(weights[r][n], gradients[r][n]),
                                   is_dropped ? 0 : dropout_gain(w), states);
            weights[r][n] = pair.x;
            gradients[r][n] = pair.y;
        }
    }
}

#endif
