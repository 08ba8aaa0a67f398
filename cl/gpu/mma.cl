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
 * Each of K and V is copied while the other is in use. With TILE_Q_LOCAL, Q stays in local memory too.
 *
 * With TILE_SPLIT it is the kernel `decode:mma`. Its rows are then the queries of all heads of a GQA group,
 * so that they share one read of each key, and it takes one split of the keys. */
#include "cl/gpu/mma/layout.h"

#include "cl/gpu/epilogue.h"
#include "cl/gpu/tile_copy.h"

#define DEPTH_FRAGMENTS (PADDED_HEAD_DIM / 16)
#define Q_PASS_ROWS (TILE_Q_LOCAL ? TILE_ROWS : TILE_KEYS)
typedef query_fragment held_queries[DEPTH_FRAGMENTS][ROW_FRAGMENTS]; /* unused if TILE_Q_LOCAL */

/* Queries that are bound for registers pass through K's tile, as many at a time as it holds. */
INLINE void read_queries(const work *w, local_tile tile, held_queries q, emulation_scratch scratch) {
    uint4 held[MOST_HELD_CHUNKS];
    const tile_copy copy = {tile, OPERAND_Q, Q_PASS_ROWS, held};
    const key_ranges unused = {0, 0, 0};
    EACH(pass, DIVIDE_UP(TILE_ROWS, Q_PASS_ROWS)) {
        start_copy(w, copy, unused, w->first_row + pass * Q_PASS_ROWS);
        finish_copy(w, copy, 0);
#if !TILE_Q_LOCAL
        group_barrier();
        EACH(d, DEPTH_FRAGMENTS)
            EACH(m, ROW_FRAGMENTS) {
                const query_fragment f =
                    load_queries(tile, (uint)fragment_row(m) % TILE_KEYS, 16 * d, scratch);
                if (pass == 0 || (uint)fragment_row(m) / TILE_KEYS == pass)
                    q[d][m] = f;
            }
        group_barrier();
#endif
    }
}

/* S += Q K' */
INLINE void mma_qk(accumulator *t, held_queries q, local_tile q_tile, local_tile k,
                   emulation_scratch scratch) {
    EACH(d, DEPTH_FRAGMENTS) {
        query_fragment rows[ROW_FRAGMENTS];
        EACH(m, ROW_FRAGMENTS)
            rows[m] = TILE_Q_LOCAL ? load_queries(q_tile, fragment_row(m), 16 * d, scratch) : q[d][m];
        EACH(n, TILE_KEYS / 16) {
            const column_fragment keys = load_keys(k, 16 * n, 16 * d, scratch);
            EACH(m, ROW_FRAGMENTS)
                multiply_fragments(&t->scores[m * LANE_ROWS][n * LANE_COLUMNS], ITEM_KEYS, rows[m], keys,
                                   scratch);
        }
    }
}

INLINE void pin_scores(accumulator *t) {
    EACH(r, ITEM_ROWS)
        EACH(n, ITEM_KEYS / C_FLOATS)
            pin(t->scores[r][n * C_FLOATS]);
}

/* O += P V */
INLINE void mma_pv(accumulator *t, local_tile v, emulation_scratch scratch) {
    EACH(key, TILE_KEYS / 16) {
        query_fragment weights[ROW_FRAGMENTS];
        EACH(m, ROW_FRAGMENTS)
            weights[m] = pack_weights(&t->scores[m * LANE_ROWS][key * LANE_COLUMNS], ITEM_KEYS, scratch);
        EACH(n, SLICE_DIM / 16) {
            const column_fragment values = load_values(v, 16 * key, 16 * n, scratch);
            EACH(m, ROW_FRAGMENTS)
                multiply_fragments((float *)t->acc[m * LANE_ROWS] + n * LANE_COLUMNS, ITEM_VALUES, weights[m],
                                   values, scratch);
        }
    }
}

/* The keys that a work-group walks over, from `begin`. */
typedef struct own_keys {
    tile_keys keys;
    int begin;
    bool is_partial;
} own_keys;

/* A work-group whose split the sequence does not have is left with no rows. */
INLINE void drop_unused_split(work *w) {
#if DECODES
    w->seq.rows = w->split < splits_of(w) ? w->seq.rows : 0;
#endif
}

INLINE own_keys find_keys(const work *w) {
#if DECODES
    const kv_split s = kv_split_of(w);
    const key_ranges before_end = {min(s.keys.any.kept_end, s.end), min(s.keys.any.near_begin, s.end),
                                   min(s.keys.any.near_end, s.end)};
    const own_keys own = {{before_end, s.keys.all}, s.begin, !s.whole};
#else
    const own_keys own = {keys_of_tile(&w->seq, w->first_row, TILE_ROWS), 0, false};
#endif
    return own;
}

#define V_ROWS (VALUES_TRANSPOSED ? SLICE_DIM : TILE_KEYS)
#define V_COLUMNS (VALUES_TRANSPOSED ? TILE_KEYS : SLICE_DIM)
#define TILE_CHUNKS(rows, columns) ((rows)*TILE_PITCH(columns) / 8)
#define LOCAL_TILE(name, rows, columns)                                                                      \
    local uint4 name##_chunks[TILE_CHUNKS(rows, columns)] __attribute__((aligned(128)));                     \
    const local_tile name = {(local ushort *)name##_chunks, columns}

SUBGROUP_ATTRIBUTE KERNEL attend(KERNEL_PARAMETERS) {
    LOCAL_TILE(k_tile, TILE_KEYS, PADDED_HEAD_DIM);
    LOCAL_TILE(v_tile, V_ROWS, V_COLUMNS);
#if TILE_Q_LOCAL
    LOCAL_TILE(q_tile, TILE_ROWS, PADDED_HEAD_DIM);
#else
    const local_tile q_tile = k_tile;
#endif
    local row_record records[TILE_ROWS];
    local uchar dropped[DROPPED_BYTES];
#ifdef EMULATED
    enum { SCRATCH_WORDS = GROUP_ITEMS * (A_WORDS + B_WORDS) };
    local uint scratch[SCRATCH_WORDS] __attribute__((aligned(32)));
#else
    enum { SCRATCH_WORDS = 0 };
    local uint *const scratch = 0;
#endif
    ASSERT_LOCAL_BYTES(sizeof k_tile_chunks + sizeof v_tile_chunks +
                       TILE_Q_LOCAL * TILE_CHUNKS(TILE_ROWS, PADDED_HEAD_DIM) * sizeof(uint4) +
                       sizeof records + sizeof dropped + SCRATCH_WORDS * sizeof(uint));

    FIND_MOVING_WORK(w);
    drop_unused_split(w);
    if (MAY_LEAVE_EARLY && is_idle(w))
        return;
    const score_terms terms = score_terms_of(w);
    const own_keys own = find_keys(w);
    const tile_keys keys = own.keys;
    held_queries q;
    read_queries(w, q_tile, q, scratch);
    uint4 held[MOST_HELD_CHUNKS];
    const tile_copy k = {k_tile, OPERAND_K, TILE_KEYS, held}, v = {v_tile, OPERAND_V, TILE_KEYS, held};
    int tile = next_shown_tile(w, TILE_ROWS, keys.any, own.begin);
    start_copy(w, k, keys.any, tile);
    accumulator t;
    start_rows(w, &t, own.is_partial, records);

    while (true) {
        for (const int end = end_of_stretch(w, keys.any, tile); tile < end;) {
            finish_copy(w, k, tile);
            group_barrier(); /* K has arrived, and V is free */
            start_copy(w, v, keys.any, tile);
            draw_dropped(w, w->first_row, tile, TILE_KEYS, dropped);
            clear_scores(&t);
            mma_qk(&t, q, q_tile, k_tile, scratch);
            pin_scores(&t);

            finish_copy(w, v, tile);
            group_barrier(); /* V has arrived, and K is free */
            const int following = next_shown_tile(w, TILE_ROWS, keys.any, tile + TILE_KEYS);
            start_copy(w, k, keys.any, following);
            finish_tile_scores(w, &t, terms, keys.all, records, tile);
            tile_softmax(&t, scratch);
            drop_weights(w, &t, dropped);
            mma_pv(&t, v_tile, scratch);
            tile = following;
        }
        reduce_row_sums(&t, scratch);
        if (tile >= keys.any.near_end)
            break;
        park_rows(w, &t, records);
    }
    /* The last copy found nothing to read, but must not outlive the work-group. */
    finish_copy(w, k, 0);
    store_rows(w, &t, records);
}
