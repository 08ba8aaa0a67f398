/* FlashAttention-2's schedule for any GPU, in float32. A work-group owns TILE_ROWS queries, and pieces.h says
 * how its work-items share them. */
#include "cl/lib/pieces.h"

#define ROW_PEERS (TILE_ACROSS - 1)
#define SUM_RUN 4
#define VALUES_PAIRED 0
#define WEIGHT_TYPE TYPE_F32
#include "cl/lib/register_tile.h"

INLINE void fetch_keys(const work *w, key_ranges keys, int tile, int d, fetched *next) {
    fetch_piece(w, OWN, OPERAND_Q, keys, w->first_row, d, next);
    fetch_piece(w, OTHERS, OPERAND_K, keys, tile, d, next);
}

SUBGROUP_ATTRIBUTE KERNEL attend(KERNEL_PARAMETERS) {
    local float4 left[LEFT_SIZE], right[RIGHT_SIZE];
    local row_record records[TILE_ROWS];
    local uchar dropped[DROPPED_BYTES];
    /* Reductions come between the products, when `left` is free. */
    local uint *const scratch = (local uint *)left;

    FIND_WORK(w);
    if (MAY_LEAVE_EARLY && is_idle(w))
        return;
    const score_terms terms = score_terms_of(w);
    const tile_keys keys = keys_of_tile(&w->seq, w->first_row, TILE_ROWS);
    register_tile t;
    fetched next;
    start_rows(w, &t, records);
    int tile = next_shown_tile(w, TILE_ROWS, keys.any, 0);
    fetch_keys(w, keys.any, tile, 0, &next);

    while (true) {
        for (const int end = end_of_stretch(w, keys.any, tile); tile < end;) {
            const int following = next_shown_tile(w, TILE_ROWS, keys.any, tile + TILE_KEYS);
            draw_dropped(w, w->first_row, tile, TILE_KEYS, dropped);
            clear_scores(&t);
            NO_UNROLL
            for (int d = 0; d < HEAD_DIM; d += TILE_DEPTH) {
                group_barrier();
                store_piece(OWN, tile, &next, left);
                store_piece(OTHERS, tile, &next, right);
                group_barrier();
                if (d + TILE_DEPTH < HEAD_DIM)
                    fetch_keys(w, keys.any, tile, d + TILE_DEPTH, &next);
                add_dots(t.scores, left, right);
            }

            fetch_summed(w, OPERAND_V, keys.any, tile, &next);
            finish_scores(w, &t, terms, keys.all, records, tile);
            weigh_scores(&t, scratch);
            drop_weights(w, &t, dropped);

            NO_UNROLL
            for (int key = 0; key < TILE_KEYS; key += TILE_DEPTH) {
                if (is_mixed(w, tile))
                    zero_hidden_keys(w, tile + key, &next);
                group_barrier();
                store_weights(t.scores, left);
                store_piece(SUMMED, tile, &next, right);
                group_barrier();
                if (key + TILE_DEPTH < TILE_KEYS)
                    fetch_summed(w, OPERAND_V, keys.any, tile + key + TILE_DEPTH, &next);
                else
                    fetch_keys(w, keys.any, following, 0, &next);
                add_weighted(t.sums, left, right);
            }
            tile = following;
        }
        share_totals(&t, scratch);
        if (tile >= keys.any.near_end)
            break;
        park_rows(w, &t, records);
    }
    store_rows(w, &t, records);
}
