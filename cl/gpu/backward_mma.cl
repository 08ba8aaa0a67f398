/* The backward pass on a matrix unit. As in backward.cl, two kernels mirror each other, so that no sum has
 * two owners. Each subgroup takes some of the work-group's own rows, as in mma.cl.
 *
 *                         own rows    others      dot products            sums
 *     query_gradients     Q, dout     K, V        Q K',  dout V'          dQ += dS K
 *     key_gradients       K, V        Q, dout     K Q',  V dout'          dK += dS' Q,  dV += P' dout
 *
 * Of each two tensors, the first gives the scores and the second the weights' gradients. The own rows wait in
 * registers, or with TILE_Q_LOCAL (the first) and TILE_V_LOCAL (the second) in local memory. Each of the
 * others' tiles is copied while the other is in use. Units that sum a transposed tile fill it from the plain
 * one. */
#include "cl/gpu/mma/gemm.h"

#include "cl/common/draft_gradients.h"
#include "cl/gpu/backward_sums.h"

STATIC_ASSERT(each_subgroup_has_rows_of_its_own, TEAM_SIZE == 1);
STATIC_ASSERT(a_pause_holds_each_lift, LANE_ROWS <= 2);
ASSERT_PAUSE_QUADS(WALK_QUADS + 2 * ROW_FRAGMENTS);

/* Where each tile starts, in chunks. */
#define ROWS_CHUNKS(rows, tensor) TILE_CHUNKS(rows, PADDED_DIM(tensor))
#define TRANSPOSED_CHUNKS(gradient) (VALUES_TRANSPOSED * TILE_CHUNKS(SLICE_OF(gradient), TILE_KEYS))
enum {
    OTHERS_FIRST = 0,
    OTHERS_SECOND = OTHERS_FIRST + ROWS_CHUNKS(TILE_KEYS, OPERAND_K),
    OWN_FIRST = OTHERS_SECOND + ROWS_CHUNKS(TILE_KEYS, OPERAND_V),
    OWN_SECOND = OWN_FIRST + TILE_Q_LOCAL * ROWS_CHUNKS(TILE_ROWS, OPERAND_K),
    TRANSPOSED_FIRST = OWN_SECOND + TILE_V_LOCAL * ROWS_CHUNKS(TILE_ROWS, OPERAND_V),
    TRANSPOSED_SECOND = TRANSPOSED_FIRST + TRANSPOSED_CHUNKS(OPERAND_DK),
    ALL_CHUNKS = MAX_OF(TRANSPOSED_FIRST + TRANSPOSED_CHUNKS(OPERAND_DQ),
                        TRANSPOSED_SECOND + TRANSPOSED_CHUNKS(OPERAND_DV))
};

typedef struct shared_memory {
    uint4 chunks[ALL_CHUNKS];
    query_states queries;
    uchar dropped[DROPPED_BYTES];
} shared_memory;
ASSERT_LOCAL_BYTES(sizeof(shared_memory) + SCRATCH_WORDS * sizeof(uint));

#define GIVES_SCORES(tensor) ((tensor) == OPERAND_Q || (tensor) == OPERAND_K)

INLINE local_tile tile_from(local shared_memory *m, int chunk, int columns) {
    const local_tile tile = {(local ushort *)(m->chunks + chunk), columns};
    return tile;
}

INLINE tile_copy others_of(int tensor, held_chunks held, local shared_memory *m) {
    const int chunk = GIVES_SCORES(tensor) ? OTHERS_FIRST : OTHERS_SECOND;
    return copy_of_rows(tile_from(m, chunk, PADDED_DIM(tensor)), tensor, TILE_KEYS, held);
}

/* Reads them too. Those that are bound for registers pass through the others' tile. */
INLINE own_rows own_rows_of(const work *w, int tensor, query_fragment (*fragments)[ROW_FRAGMENTS],
                            local shared_memory *m, emulation_scratch scratch) {
    const bool stay_local = GIVES_SCORES(tensor) ? TILE_Q_LOCAL : TILE_V_LOCAL;
    const int chunk = GIVES_SCORES(tensor) ? (stay_local ? OWN_FIRST : OTHERS_FIRST)
                                           : (stay_local ? OWN_SECOND : OTHERS_SECOND);
    const own_rows own = {tensor, stay_local, tile_from(m, chunk, PADDED_DIM(tensor)), fragments};
    const key_ranges all_keys = {w->seq.kv_len, 0, 0};
    read_own_rows(w, own, all_keys, scratch);
    return own;
}

INLINE void mma_dots(pair_values dots, own_rows own, tile_copy others, tile_pair at,
                     emulation_scratch scratch) {
    mma_qk(dots, rows_tied_to(own, at.first_query | at.first_key), others.to, scratch);
}

/* As start_copy. A copy that is not deferred leaves `held` as it was, which compilers would keep for that. */
INLINE void start_others(const work *w, tile_copy c, key_ranges keys, int first) {
    const fetched_chunk zeros = {0, 0};
    EACH(n, MOST_HELD_CHUNKS)
        c.held[n] = zeros;
    start_copy(w, c, keys, first);
}

INLINE local_tile transposed_tile(int gradient, local shared_memory *m) {
    return tile_from(m, gradient == OPERAND_DV ? TRANSPOSED_SECOND : TRANSPOSED_FIRST, TILE_KEYS);
}

/* The slice of the others' rows that mma_sums will sum into `gradient`. A barrier must follow. */
INLINE void transpose_rows(const work *w, tile_copy rows, int gradient, int first, local shared_memory *m) {
    if (!VALUES_TRANSPOSED)
        return;
    const int width = SLICE_OF(gradient);
    const tile_copy c = {transposed_tile(gradient, m), rows.tensor, TILE_KEYS, width, true, w->slice * width};
    copy_from_tile(c, rows.to, 0, first);
}

/* As mma_pv, for the slice of any gradient. */
INLINE void mma_sums(const work *w, tile_copy rows, pair_values weights, int gradient, sum_vector *sums,
                     local shared_memory *m, emulation_scratch scratch) {
    const local_tile summed = VALUES_TRANSPOSED ? transposed_tile(gradient, m) : rows.to;
    const int first = VALUES_TRANSPOSED || SLICES_OF(gradient) == 1 ? 0 : w->slice * SLICE_OF(gradient);
    /* The last slice may reach past the plain tile. Those columns are never stored, so any will do. */
    const bool overruns = !VALUES_TRANSPOSED && SLICES_OF(gradient) * SLICE_OF(gradient) > rows.columns;
    const int pitch = ROW_SUMS(gradient) * ACC_WIDTH;
    EACH(other, TILE_KEYS / 16) {
        query_fragment packed[ROW_FRAGMENTS];
        EACH(f, ROW_FRAGMENTS)
            packed[f] = pack_weights(&weights[f * LANE_ROWS][other * LANE_COLUMNS], ITEM_KEYS, scratch);
        EACH(n, SLICE_OF(gradient) / 16) {
            const int d = overruns ? min(first + 16 * n, rows.columns - 16) : first + 16 * n;
            const column_fragment columns = load_values(summed, 16 * other, d, scratch);
            EACH(f, ROW_FRAGMENTS)
                multiply_fragments((float *)sums + f * LANE_ROWS * pitch + n * LANE_COLUMNS, pitch, packed[f],
                                   columns, scratch);
        }
    }
    EACH(k, ITEM_SUMS(gradient))
        pin(sums[k].s0);
}

/* A full tile gets code of its own, without a branch. */
INLINE void differentiate_tile(const work *w, side s, tile_pair at, pair_values weights,
                               pair_values gradients, local const shared_memory *m) {
    const int2 corner = first_acc(fresh_item_id(at.first_query | at.first_key)).yx;
    if (is_full(at)) {
        at.masked = at.mixed = false;
        differentiate(w, s, at, corner, weights, gradients, &m->queries, m->dropped);
    } else {
        at.masked = true;
        differentiate(w, s, at, corner, weights, gradients, &m->queries, m->dropped);
    }
}

INLINE void lift_gradients(row_lifts lifts, pair_values gradients, int tensor, sum_vector *sums,
                           emulation_scratch scratch) {
    float rescales[ITEM_ROWS];
    if (LIFTS && lower_lifts(lifts, gradients, rescales, scratch))
        EACH(k, ITEM_SUMS(tensor))
            sums[k] *= rescales[k / ROW_SUMS(tensor)];
    lift_pairs(lifts, gradients);
}

/* As keep_walk, which the lifts follow, a quad each. */
INLINE pause keep_lifted(work *w, pause_step step, walk_progress *at, row_lifts lifts, int tensor,
                         sum_vector *sums) {
    const pause p = keep_walk(w, step, at, tensor, sums);
    EACH(r, LIFTS ? ITEM_ROWS : 0)
        lifts[r] = keep_floats(p, WALK_QUADS + r, (float4)(lifts[r])).x;
    at->tile = same_in_all_lanes(at->tile);
    at->tiles = same_in_all_lanes(at->tiles);
    w->h = same_in_all_lanes(w->h);
    return p;
}

SUBGROUP_ATTRIBUTE KERNEL query_gradients(KERNEL_PARAMETERS) {
    local shared_memory memory __attribute__((aligned(128)));
    EMULATION_SCRATCH(scratch);
    FIND_MOVING_WORK(w);
    if (MAY_LEAVE_EARLY && is_idle(w))
        return;
    query_fragment q_fragments[DEPTH_FRAGMENTS(OPERAND_Q)][ROW_FRAGMENTS];
    query_fragment dout_fragments[DEPTH_FRAGMENTS(OPERAND_DOUT)][ROW_FRAGMENTS];
    const own_rows q = own_rows_of(w, OPERAND_Q, q_fragments, &memory, scratch);
    const own_rows dout = own_rows_of(w, OPERAND_DOUT, dout_fragments, &memory, scratch);
    load_query_states(w, w->first_row, TILE_ROWS, &memory.queries);

    const key_ranges keys = keys_of_tile(&w->seq, w->first_row, TILE_ROWS).any;
    sum_vector dq[ITEM_SUMS(OPERAND_DQ)];
    clear_sums(OPERAND_DQ, dq);
    row_lifts dq_lifts;
    set_lifts(dq_lifts, FIRST_LIFT_OF_GRADIENTS);
    walk_progress walk = {next_shown_tile(w, TILE_ROWS, keys, 0), 0};
    if (resumes(w))
        keep_lifted(w, RESUME, &walk, dq_lifts, OPERAND_DQ, dq);
    held_chunks held;
    const tile_copy k = others_of(OPERAND_K, held, &memory), v = others_of(OPERAND_V, held, &memory);

    for (bool parks = true; parks;) {
        const uint parking = next_parking(w, walk.tiles), end = tiles_after_stretch(w, parking);
        start_others(w, v, keys, walk.tile);
        for (; walk.tile < keys.near_end && walk.tiles < end; walk.tiles++) {
            finish_copy(w, v, walk.tile);
            const tile_pair at = pair_tiles(w, w->first_row, TILE_ROWS, walk.tile, TILE_KEYS);
            pair_values weights, gradients;
            group_barrier(); /* V has arrived, and K is free */
            start_others(w, k, keys, at.first_key);
            draw_dropped_pairs(w, OWNS_QUERIES, at, memory.dropped);
            mma_dots(gradients, dout, v, at, scratch);

            const uint probe = finish_copy(w, k, at.first_key);
            if (at.mixed && probe)
                zero_hidden_rows(w, k, at.first_key);
            group_barrier(); /* K has arrived, and V is free */
            transpose_rows(w, k, OPERAND_DQ, at.first_key, &memory);
            walk.tile = next_shown_tile(w, TILE_ROWS, keys, at.first_key + TILE_KEYS);
            start_others(w, v, keys, walk.tile);
            mma_dots(weights, q, k, at, scratch);
            differentiate_tile(w, OWNS_QUERIES, at, weights, gradients, &memory);
            lift_gradients(dq_lifts, gradients, OPERAND_DQ, dq, scratch);

            if (VALUES_TRANSPOSED)
                group_barrier(); /* K's transpose has arrived */
            mma_sums(w, k, gradients, OPERAND_DQ, dq, &memory, scratch);
        }
        finish_copy(w, v, 0); /* of no use, but parking needs its registers */
        parks = walk.tile < keys.near_end && walk.tiles == parking;
        carry_gradient(w, OPERAND_DQ, parks, walk.tiles, dq, dq_lifts);
    }
    if (pauses(w))
        keep_lifted(w, PAUSE, &walk, dq_lifts, OPERAND_DQ, dq);
    else
        store_gradient(w, OPERAND_DQ, walk.tiles, dq, dq_lifts);
}

/* key_gradients has the states of two tiles of queries: one in use, and the next. */
INLINE int first_state_of(uint tiles) {
    return tiles % 2 * TILE_KEYS;
}

enum { STATE_ROUNDS = DIVIDE_UP(TILE_KEYS, GROUP_ITEMS) };

INLINE void fetch_records(const work *w, int first_query, query_record *records) {
    EACH(round, STATE_ROUNDS) {
        const int row = fresh_item_id(first_query) + round * GROUP_ITEMS;
        records[round] = fetch_record(w, row < TILE_KEYS ? first_query + row : w->seq.q_len);
    }
}

INLINE void store_states(const work *w, int first_query, const query_record *records, uint tiles,
                         local shared_memory *m) {
    EACH(round, STATE_ROUNDS) {
        const int row = fresh_item_id(first_query) + round * GROUP_ITEMS;
        if (row < TILE_KEYS)
            store_query_state(w, first_query + row, records[round], first_state_of(tiles) + row, &m->queries);
    }
}

/* Finishes a copy of Q or dout, with zeros for the idle queries. */
INLINE void finish_queries(const work *w, tile_copy c, tile_pair at, local const shared_memory *m) {
    finish_copy(w, c, at.first_query);
    if (is_full(at))
        return;
    c.item = fresh_item_id(at.first_query);
    const uint4 zeros = 0;
    NO_UNROLL
    for (int round = 0; round < COPY_ROUNDS(c); round++) {
        const int2 place = chunk_place(c, round);
        if (has_place(c, round) && is_idle_query(&m->queries, at.first_state + place.y))
            *(local uint4 *)element_at(c, place.y, place.x) = zeros;
    }
}

/* After the last head there is no tile of queries, and nothing may be read. */
INLINE int tile_or_end(const work *w, int end_head, int tile) {
    return w->h < end_head ? tile : w->seq.q_len;
}

SUBGROUP_ATTRIBUTE KERNEL key_gradients(KERNEL_PARAMETERS) {
    local shared_memory memory __attribute__((aligned(128)));
    EMULATION_SCRATCH(scratch);
    FIND_MOVING_WORK(w);
    if (MAY_LEAVE_EARLY && w->first_row >= key_gradient_rows(w))
        return;
    query_fragment k_fragments[DEPTH_FRAGMENTS(OPERAND_K)][ROW_FRAGMENTS];
    query_fragment v_fragments[DEPTH_FRAGMENTS(OPERAND_V)][ROW_FRAGMENTS];
    const own_rows k = own_rows_of(w, OPERAND_K, k_fragments, &memory, scratch);
    const own_rows v = own_rows_of(w, OPERAND_V, v_fragments, &memory, scratch);

    const query_range queries = queries_of_keys(&w->seq, w->first_row, TILE_ROWS);
    const int end_head = w->h + w->args.grid.gqa_group;
    sum_vector dk[ITEM_SUMS(OPERAND_DK)], dv[ITEM_SUMS(OPERAND_DV)];
    clear_sums(OPERAND_DK, dk);
    clear_sums(OPERAND_DV, dv);
    row_lifts dk_lifts, dv_lifts;
    set_lifts(dk_lifts, FIRST_LIFT_OF_GRADIENTS);
    set_lifts(dv_lifts, LIFT_OF_WEIGHTS);
    walk_progress walk = {next_query_tile(w, queries, end_head, queries.begin), 0};
    if (resumes(w))
        keep_sums(keep_lifted(w, RESUME, &walk, dk_lifts, OPERAND_DK, dk), OPERAND_DV, dv);
    walk.tile = tile_or_end(w, end_head, walk.tile);
    query_record records[STATE_ROUNDS];
    fetch_records(w, walk.tile, records);
    store_states(w, walk.tile, records, walk.tiles, &memory);
    held_chunks held;
    const tile_copy q = others_of(OPERAND_Q, held, &memory), dout = others_of(OPERAND_DOUT, held, &memory);
    const key_ranges unused = {0, 0, 0};
    group_barrier(); /* the first states have arrived */

    for (bool parks = true; parks;) {
        const uint parking = next_parking(w, walk.tiles), end = tiles_after_stretch(w, parking);
        start_others(w, dout, unused, walk.tile);
        for (; w->h < end_head && walk.tiles < end; walk.tiles++) {
            tile_pair at = pair_tiles(w, walk.tile, TILE_KEYS, w->first_row, TILE_ROWS);
            at.first_state = first_state_of(walk.tiles);
            finish_queries(w, dout, at, &memory);
            work ahead = *w;
            walk.tile = next_query_tile(&ahead, queries, end_head, at.first_query + TILE_KEYS);
            ahead.h = same_in_all_lanes(ahead.h);
            walk.tile = same_in_all_lanes(tile_or_end(&ahead, end_head, walk.tile));
            pair_values weights, gradients;
            group_barrier(); /* dout has arrived, and Q is free */
            transpose_rows(w, dout, OPERAND_DV, at.first_query, &memory);
            start_others(w, q, unused, at.first_query);
            fetch_records(&ahead, walk.tile, records);
            draw_dropped_pairs(w, OWNS_KEYS, at, memory.dropped);
            mma_dots(gradients, v, dout, at, scratch);

            finish_queries(w, q, at, &memory);
            store_states(w, walk.tile, records, walk.tiles + 1, &memory);
            group_barrier(); /* Q and dout's transpose have arrived */
            transpose_rows(w, q, OPERAND_DK, at.first_query, &memory);
            mma_dots(weights, k, q, at, scratch);
            differentiate_tile(w, OWNS_KEYS, at, weights, gradients, &memory);
            lift_pairs(dv_lifts, weights);
            lift_gradients(dk_lifts, gradients, OPERAND_DK, dk, scratch);
            mma_sums(w, dout, weights, OPERAND_DV, dv, &memory, scratch);

            group_barrier(); /* Q's transpose has arrived, and dout is free */
            w->h = ahead.h;
            start_others(w, dout, unused, walk.tile);
            mma_sums(w, q, gradients, OPERAND_DK, dk, &memory, scratch);
        }
        finish_copy(w, dout, 0);
        parks = w->h < end_head && walk.tiles == parking;
        carry_gradient(w, OPERAND_DK, parks, walk.tiles, dk, dk_lifts);
        carry_gradient(w, OPERAND_DV, parks, walk.tiles, dv, dv_lifts);
    }
    if (pauses(w)) {
        keep_sums(keep_lifted(w, PAUSE, &walk, dk_lifts, OPERAND_DK, dk), OPERAND_DV, dv);
        return;
    }
    store_gradient(w, OPERAND_DK, walk.tiles, dk, dk_lifts);
    store_gradient(w, OPERAND_DV, walk.tiles, dv, dv_lifts);
}
