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
#include "cl/common/draft_gradients.h"
#include "cl/common/drift.h"
#include "cl/gpu/backward_sums.h"
#include "cl/gpu/fma_gemm.h"

typedef struct shared_memory {
    float4 left[LEFT_SIZE], right[RIGHT_SIZE];
    query_states queries;
    uchar dropped[DROPPED_BYTES];
} shared_memory;
ASSERT_LOCAL_BYTES(sizeof(shared_memory));
ASSERT_PAUSE_QUADS(WALK_QUADS);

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
        fma_qk(ITEM_ROWS, dots, m->left, m->right);
    }
}

INLINE void zero_idle_queries(int first_row, local const shared_memory *m, fetched *next) {
    EACH(round, PIECE_ROUNDS(SUMMED)) {
        const int row = min(first_row + place_in_piece(item_id(), SUMMED, round).y, TILE_KEYS - 1);
        next->right[round] = is_idle_query(&m->queries, row) ? 0 : next->right[round];
    }
}

/* For a piece of dS in local memory. It has the softcap's slope in it, which leaves its sum unknown. */
BRANCHING void record_drift(const work *w, int first_key, local const float4 *piece) {
    const bool counts = w->slice == 0 && score_terms_of(w).cap == 0;
    const int rows = counts ? min(TILE_ROWS, w->seq.q_len - w->first_row) : 0;
    NO_UNROLL
    for (int row = fresh_item_id(first_key); row < rows; row += GROUP_ITEMS) {
        global const float *record = record_of(w, w->first_row + row);
        drift d = {record[RECORD_DRIFT], record[RECORD_PEAK], ((global const int *)record)[RECORD_PEAK_KEY]};
        UNROLL_BY(4)
        for (int key = 0; key < TILE_DEPTH; key++)
            d = add_to_drift(d, ((local const float *)(piece + row * PITCH))[key], first_key + key);
        store_drift(w, w->first_row + row, d.sum, d.peak, d.key);
    }
}

/* Adds the others' rows of the tensor under `weights`, which are used up. */
INLINE void add_rows(const work *w, tile_pair at, int tensor, pair_values weights, sum_vector *sums,
                     local shared_memory *m) {
    const int first = tensor == OPERAND_K ? at.first_key : at.first_query;
    fetched next;
    fetch_summed(w, tensor, at.readable, first, &next);
    NO_UNROLL
    for (int row = 0; row < TILE_KEYS; row += TILE_DEPTH) {
        if (tensor == OPERAND_K && at.mixed)
            zero_hidden_keys(w, first + row, &next);
        if (tensor != OPERAND_K && !is_full(at))
            zero_idle_queries(row, m, &next);
        group_barrier();
        store_weights(weights, m->left);
        store_piece(SUMMED, first, &next, m->right);
        group_barrier();
        if (REMOVES_DRIFT && tensor == OPERAND_K)
            record_drift(w, first + row, m->left);
        if (row + TILE_DEPTH < TILE_KEYS)
            fetch_summed(w, tensor, at.readable, first + row + TILE_DEPTH, &next);
        fma_pv(ITEM_ROWS, (float4(*)[ITEM_VALUES / 4]) sums, m->left, m->right);
    }
}

INLINE void find_gradients(const work *w, side s, tile_pair at, pair_values weights, pair_values gradients,
                           local shared_memory *m) {
    draw_dropped_pairs(w, s, at, m->dropped);
    find_dots(w, s, at, OPERAND_Q, OPERAND_K, weights, m);
    find_dots(w, s, at, OPERAND_DOUT, OPERAND_V, gradients, m);
    const int2 corner = place_of_dot(fresh_item_id(at.first_query | at.first_key), 0, 0);
    differentiate(w, s, at, corner, weights, gradients, &m->queries, m->dropped);
}

SUBGROUP_ATTRIBUTE KERNEL query_gradients(KERNEL_PARAMETERS) {
    local shared_memory memory;
    FIND_MOVING_WORK(w);
    if (MAY_LEAVE_EARLY && is_idle(w))
        return;
    const key_ranges keys = keys_of_tile(&w->seq, w->first_row, TILE_ROWS).any;
    sum_vector dq[ITEM_SUMS(OPERAND_DQ)];
    clear_sums(OPERAND_DQ, dq);
    load_query_states(w, w->first_row, TILE_ROWS, &memory.queries);
    walk_progress walk = {next_shown_tile(w, TILE_ROWS, keys, 0), 0};
    if (resumes(w))
        keep_walk(w, RESUME, &walk, OPERAND_DQ, dq);
    for (bool parks = true; parks;) {
        const uint parking = next_parking(w, walk.tiles), end = tiles_after_stretch(w, parking);
        for (; walk.tile < keys.near_end && walk.tiles < end; walk.tiles++) {
            const tile_pair at = pair_tiles(w, w->first_row, TILE_ROWS, walk.tile, TILE_KEYS);
            pair_values weights, gradients;
            find_gradients(w, OWNS_QUERIES, at, weights, gradients, &memory);
            add_rows(w, at, OPERAND_K, gradients, dq, &memory);
            walk.tile = next_shown_tile(w, TILE_ROWS, keys, walk.tile + TILE_KEYS);
        }
        parks = walk.tile < keys.near_end && walk.tiles == parking;
        carry_gradient(w, OPERAND_DQ, parks, walk.tiles, dq, 0);
    }
    if (pauses(w))
        keep_walk(w, PAUSE, &walk, OPERAND_DQ, dq);
    else
        store_gradient(w, OPERAND_DQ, walk.tiles, dq, 0);
}

SUBGROUP_ATTRIBUTE KERNEL key_gradients(KERNEL_PARAMETERS) {
    local shared_memory memory;
    FIND_MOVING_WORK(w);
    if (MAY_LEAVE_EARLY && w->first_row >= key_gradient_rows(w))
        return;
    const query_range queries = queries_of_keys(&w->seq, w->first_row, TILE_ROWS);
    const int end_head = w->h + w->args.grid.gqa_group;
    sum_vector dk[ITEM_SUMS(OPERAND_DK)], dv[ITEM_SUMS(OPERAND_DV)];
    clear_sums(OPERAND_DK, dk);
    clear_sums(OPERAND_DV, dv);
    walk_progress walk = {next_query_tile(w, queries, end_head, queries.begin), 0};
    if (resumes(w))
        keep_sums(keep_walk(w, RESUME, &walk, OPERAND_DK, dk), OPERAND_DV, dv);
    for (bool parks = true; parks;) {
        const uint parking = next_parking(w, walk.tiles), end = tiles_after_stretch(w, parking);
        for (; w->h < end_head && walk.tiles < end; walk.tiles++) {
            const tile_pair at = pair_tiles(w, walk.tile, TILE_KEYS, w->first_row, TILE_ROWS);
            pair_values weights, gradients;
            load_query_states(w, walk.tile, TILE_KEYS, &memory.queries);
            find_gradients(w, OWNS_KEYS, at, weights, gradients, &memory);
            add_rows(w, at, OPERAND_DOUT, weights, dv, &memory);
            add_rows(w, at, OPERAND_Q, gradients, dk, &memory);
            walk.tile = next_query_tile(w, queries, end_head, walk.tile + TILE_KEYS);
        }
        parks = w->h < end_head && walk.tiles == parking;
        carry_gradient(w, OPERAND_DK, parks, walk.tiles, dk, 0);
        carry_gradient(w, OPERAND_DV, parks, walk.tiles, dv, 0);
    }
    if (pauses(w)) {
        keep_sums(keep_walk(w, PAUSE, &walk, OPERAND_DK, dk), OPERAND_DV, dv);
        return;
    }
    store_gradient(w, OPERAND_DK, walk.tiles, dk, 0);
    store_gradient(w, OPERAND_DV, walk.tiles, dv, 0);
}
