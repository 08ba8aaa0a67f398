/* FlashAttention-2's schedule on a matrix unit, which multiplies in f16 or bf16. A work-group owns TILE_ROWS
 * queries.
 *
 *     local memory               K: TILE_KEYS      V: TILE_KEYS
 *                              +--------------+  +--------------+
 *     subgroup 0's registers Q |     S, P     |  |     acc      |  row_max, row_sum
 *                              +--------------+  +--------------+
 *     subgroup 1's registers Q |     S, P     |  |     acc      |  row_max, row_sum
 *                              +--------------+  +--------------+
 *
 * Each of K and V is copied while the other is in use. Where V is a view of K, its tile is filled from K's.
 * With TILE_Q_LOCAL, Q stays in local memory too. Teams of subgroups may share rows: see mma/layout.h.
 *
 * With TILE_SPLIT it is the kernel `decode:mma`. Its rows are then the queries of all heads of a GQA group,
 * so that they share one read of each key, and it takes one split of the keys. */
#include "cl/gpu/mma/gemm.h"

#include "cl/gpu/epilogue.h"
#include "cl/gpu/mma/team.h"
#include "cl/gpu/own_keys.h"
#include "cl/gpu/view.h"

/* In decoding, a subgroup whose rows all lie past the last query only helps to copy. An emulated product
 * needs every work-item. */
INLINE bool has_rows(const work *w) {
#if DECODES && !defined(EMULATED)
    return fragment_row(0) < rows_with_queries(w);
#else
    return true;
#endif
}

/* Over a team that splits the keys. */
INLINE void add_up_row_sums(accumulator *t, local float *parts) {
    float sums[ITEM_ROWS];
    EACH(r, ITEM_ROWS)
        sums[r] = t->state[r].row_sum;
    share_rows(sums, parts);
    group_barrier();
    gather_rows(TAKE_SUM, sums, parts);
    EACH(r, ITEM_ROWS)
        t->state[r].row_sum = sums[r];
}

SUBGROUP_ATTRIBUTE KERNEL attend(KERNEL_PARAMETERS) {
    LOCAL_TILE(k_tile, TILE_KEYS, PADDED_DIM(OPERAND_K));
    LOCAL_TILE(v_tile, SUMMED_ROWS, SUMMED_COLUMNS);
#if TILE_Q_LOCAL
    LOCAL_TILE(q_tile, TILE_ROWS, PADDED_DIM(OPERAND_Q));
#else
    const local_tile q_tile = k_tile;
#endif
#if KEY_MEMBERS > 1
    LOCAL_TILE(p_tile, TILE_ROWS, TILE_KEYS);
    local float row_parts[ROW_PARTS];
#else
    const local_tile p_tile = k_tile;
    local float *const row_parts = 0;
#endif
#if DEPTH_MEMBERS > 1
    local float4 parts[TEAM_QUADS];
#else
    local float4 *const parts = 0;
#endif
    local row_record records[TILE_ROWS];
    local uchar dropped[DROPPED_BYTES];
    EMULATION_SCRATCH(scratch);
    ASSERT_LOCAL_BYTES(sizeof k_tile_chunks + sizeof v_tile_chunks +
                       (TILE_Q_LOCAL * TILE_CHUNKS(TILE_ROWS, PADDED_DIM(OPERAND_Q)) +
                        (KEY_MEMBERS > 1) * TILE_CHUNKS(TILE_ROWS, TILE_KEYS) + TEAM_QUADS) *
                           sizeof(uint4) +
                       ROW_PARTS * sizeof(float) + sizeof records + sizeof dropped +
                       SCRATCH_WORDS * sizeof(uint));

    FIND_MOVING_WORK(w);
    drop_unused_split(w);
    if (MAY_LEAVE_EARLY && is_idle(w))
        return;
    const score_terms terms = score_terms_of(w);
    const own_keys own = find_keys(w);
    const tile_keys keys = own.keys;
    query_fragment q_fragments[DEPTH_FRAGMENTS(OPERAND_Q)][ROW_FRAGMENTS];
    const own_rows q = {OPERAND_Q, TILE_Q_LOCAL, q_tile, q_fragments};
    read_own_rows(w, q, keys.any, scratch);
    held_chunks held;
    const tile_copy k = copy_of_rows(k_tile, OPERAND_K, TILE_KEYS, held);
    const tile_copy v = copy_for_summing(w, v_tile, OPERAND_V, held);
    const int v_in_k = view_offset(w);
    int tile = next_shown_tile(w, TILE_ROWS, keys.any, own.begin);
    start_copy(w, k, keys.any, tile);
    accumulator t;
    start_rows(w, &t, own.is_partial, records);

    do {
        for (const int end = end_of_stretch(w, keys.any, tile); tile < end;) {
            finish_copy(w, k, tile);
            group_barrier(); /* K has arrived, and V is free */
            if (v_in_k < 0)
                start_copy(w, v, keys.any, tile);
            draw_dropped(w, w->first_row, tile, TILE_KEYS, dropped);
            if (has_rows(w)) {
                mma_qk(t.scores, KEY_MEMBERS > 1 ? rows_tied_to(q, tile) : q, k_tile, scratch);
                share_dots(t.scores, parts);
            }
            float maxes[ITEM_ROWS];
            if (KEY_MEMBERS > 1) {
                finish_tile_scores(w, &t, terms, keys.all, records, tile);
                find_row_maxes(&t, maxes, scratch);
                share_rows(maxes, row_parts);
            }
            if (TEAM_PARTS < DEPTH_MEMBERS) {
                group_barrier();
                if (has_rows(w))
                    add_to_shared_dots(t.scores, parts);
            }

            const uint probe = v_in_k < 0 ? finish_copy(w, v, tile) : copy_from_tile(v, k_tile, v_in_k, tile);
            if (is_mixed(w, tile) && probe)
                zero_hidden_rows(w, v, tile);
            group_barrier(); /* V has arrived, and K is free */
            const int following = next_shown_tile(w, TILE_ROWS, keys.any, tile + TILE_KEYS);
            start_copy(w, k, keys.any, following);
            if (has_rows(w)) {
                if (KEY_MEMBERS > 1) {
                    gather_rows(TAKE_MAX, maxes, row_parts);
                } else {
                    gather_dots(t.scores, parts);
                    finish_tile_scores(w, &t, terms, keys.all, records, tile);
                    find_row_maxes(&t, maxes, scratch);
                }
                tile_softmax(&t, maxes);
                drop_weights(w, &t, dropped);
                mma_pv((float *)t.acc, t.scores, v_tile, p_tile, scratch);
            }
            if (KEY_MEMBERS > 1) {
                group_barrier(); /* P has arrived */
                mma_shared_pv((float *)t.acc, v_tile, p_tile, scratch);
            }
            tile = following;
        }
        reduce_row_sums(&t, scratch);
        if (KEY_MEMBERS > 1)
            add_up_row_sums(&t, row_parts);
        /* Were this a `break`, AMD's compiler would keep the unparked accumulator beside the parked one. */
        if (fresh_scalar(tile) < keys.any.near_end)
            park_rows(w, &t, records);
    } while (tile < keys.any.near_end);
    /* The last copy found nothing to read, but must not outlive the work-group. */
    finish_copy(w, k, 0);
    store_rows(w, &t, records);
}
