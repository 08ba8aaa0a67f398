/* FlashAttention-2's schedule for any GPU, in float32. A work-group owns TILE_ROWS queries.
 *
 *                   S: TILE_KEYS wide          acc: SLICE_DIM wide
 *                 +-----------------+        +---------------------+
 *                 | 0 1 2 3 0 1 2 3 |        | 0000 1111 2222 3333 |
 *     TILE_ROWS   | 4 5 6 7 4 5 6 7 |        | 4444 5555 6666 7777 |   the work-item that holds each
 *                 | 0 1 2 3 0 1 2 3 |        | 0000 1111 2222 3333 |   element, if TILE_ACROSS is 4
 *                 +-----------------+        +---------------------+
 *
 * Both stay in registers. Q, K, P and V pass through local memory, TILE_DEPTH steps of a product at a time.
 * The products are in streamed_keys.h, or with TILE_K_LOCAL in kept_keys.h.
 *
 * With TILE_SPLIT it is the kernel `decode:tiled`, which packs heads and splits keys as `decode:mma` does. */
#include "cl/common/legs.h"
#include "cl/gpu/epilogue.h"
#include "cl/gpu/fma_gemm.h"
#include "cl/gpu/own_keys.h"

#if TILE_K_LOCAL
#include "cl/gpu/kept_keys.h"
#else
#include "cl/gpu/streamed_keys.h"
#endif

enum { ROW_QUADS = ACC_VECTORS + 2 };
ASSERT_PAUSE_QUADS(1 + ITEM_ROWS * ROW_QUADS);

/* Each work-item takes the records that start_rows gave it, which are no more than it has rows. */
INLINE void keep_records(pause p, local row_record *records) {
    for (int row = item_id(), r = 0; row < TILE_ROWS; row += GROUP_ITEMS, r++) {
        local row_record *record = &records[row];
        const float4 kept = keep_floats(
            p, (r + 1) * ROW_QUADS, (float4)(record->row_maxes[0], record->row_maxes[1], record->row_sum, 0));
        record->row_maxes[0] = kept.x;
        record->row_maxes[1] = kept.y;
        record->row_sum = kept.z;
    }
}

/* Others use those records. This stands outside the branches, where PoCL 3 would get it wrong. */
INLINE void hand_over_records(void) {
    if (PAUSE_QUADS)
        group_barrier();
}

/* Returns the tile that comes next. */
INLINE int keep_rows(const work *w, pause_step step, accumulator *t, local row_record *records, int tile) {
    const pause p = pause_of(w, step, 0);
    keep_records(p, records);
    EACH(r, ITEM_ROWS) {
        const float4 state =
            keep_floats(p, 1 + r * ROW_QUADS, (float4)(t->state[r].row_max, t->state[r].row_sum, 0, 0));
        t->state[r].row_max = state.x;
        t->state[r].row_sum = state.y;
        EACH(n, ACC_VECTORS)
            t->acc[r][n] = keep_floats(p, 2 + r * ROW_QUADS + n, t->acc[r][n]);
    }
    const int4 progress = keep_ints(p, 0, (int4)(tile, t->parkings, 0, 0));
    t->parkings = progress.y;
    return progress.x;
}

SUBGROUP_ATTRIBUTE KERNEL attend(KERNEL_PARAMETERS) {
    local float4 left[LEFT_SIZE], right[RIGHT_SIZE];
    local row_record records[TILE_ROWS];
    local uchar dropped[DROPPED_BYTES];
    ASSERT_LOCAL_BYTES(sizeof left + sizeof right + sizeof records + sizeof dropped);
    /* Reductions come between the products, when `left` is free. */
    local uint *const scratch = (local uint *)left;

    FIND_MOVING_WORK(w);
    drop_unused_split(w);
    if (MAY_LEAVE_EARLY && is_idle(w))
        return;
    const score_terms terms = score_terms_of(w);
    const own_keys own = find_keys(w);
    const tile_keys keys = own.keys;
    accumulator t;
    fetched next;
    start_rows(w, &t, own.is_partial, records);
    int tile = next_shown_tile(w, TILE_ROWS, keys.any, own.begin);
    if (resumes(w))
        tile = keep_rows(w, RESUME, &t, records, tile);
    hand_over_records();
    start_tiles(w, keys.any, tile, &next);

    int end;
    do {
        end = min(end_of_stretch(w, keys.any, tile), end_of_leg(w, tile, TILE_KEYS));
        while (tile < end) {
            const int following = next_shown_tile(w, TILE_ROWS, keys.any, tile + TILE_KEYS);
            draw_dropped(w, w->first_row, tile, TILE_KEYS, dropped);
            clear_scores(&t);
            multiply_keys(w, keys.any, tile, &t, &next, left, right);
            finish_tile_scores(w, &t, terms, keys.all, records, tile);
            float maxes[ITEM_ROWS];
            find_row_maxes(&t, maxes, scratch);
            tile_softmax(&t, maxes);
            drop_weights(w, &t, dropped);
            multiply_values(w, keys.any, tile, following, &t, &next, left, right);
            tile = following;
        }
        if (pauses(w) && (tile >= keys.any.near_end || tile < end_of_stretch(w, keys.any, end - 1)))
            break;
        reduce_row_sums(&t, scratch);
        if (tile >= keys.any.near_end)
            break;
        park_rows(w, &t, records);
    } while (tile < end_of_leg(w, end - 1, TILE_KEYS));
    hand_over_records();
    if (pauses(w))
        keep_rows(w, PAUSE, &t, records, tile);
    else
        store_rows(w, &t, records);
}
