/* The online softmax of a GPU kernel, over scores and an accumulator that stay in registers.
 *
 * A layout, fma_layout.h or mma/layout.h, says what one work-item holds:
 *
 *     ITEM_ROWS        queries, at item_row(r)
 *     ITEM_KEYS        scores of each, at item_key(n)
 *     KEY_RUN          how many of those at a time are neighbours
 *     ITEM_VALUES      columns of each one's accumulator, at item_value(n), in vectors of ACC_WIDTH
 *     first_acc        the (column, row) of any work-item's first element of the accumulator
 *     ROW_PEERS        the bits in which the ids of the work-items that share a query differ
 *     VALUES_PAIRED    1 if it holds neighbouring columns, which can be stored two at a time
 *     WEIGHT_TYPE      what the weights are rounded to for their product
 *     TEAM_SIZE        the subgroups that share the same queries, told by team_member */
#ifndef CLATTN_GPU_ACCUMULATOR_H
#define CLATTN_GPU_ACCUMULATOR_H

#include "cl/common/block_mask.h"
#include "cl/common/softmax.h"
#include "cl/gpu/dense_tile.h"
#include "cl/gpu/dropout_tile.h"
#include "cl/gpu/subgroup.h"
#include "cl/shared/row_record.h"

/* Weights that are rounded to f16 vanish below 2^-25, and a million of those are 3% of a row. So row_max is
 * set this far below its scores. With RESCALE_THRESHOLD, weights then reach 2^15, which f16 just holds. */
#define WEIGHT_LIFT (WEIGHT_TYPE == TYPE_F16 ? 7 / LOG2_PER_SCORE : 0)

typedef PASTE(float, ACC_WIDTH) acc_vector;
#define ACC_VECTORS (ITEM_VALUES / ACC_WIDTH)

typedef struct accumulator {
    /* In the vectors that the products work on. As single floats, Intel's compiler would keep a second copy.
     */
    acc_vector acc[ITEM_ROWS][ACC_VECTORS];
    float scores[ITEM_ROWS][ITEM_KEYS]; /* dot products, then weights */
    softmax state[ITEM_ROWS];           /* with this work-item's share of row_sum */
    uint parkings;
    bool is_partial; /* it covers one of several splits of the keys */
} accumulator;

/* A barrier must follow. */
INLINE void start_rows(const work *w, accumulator *t, bool is_partial, local row_record *records) {
    for (int row = item_id(); row < TILE_ROWS; row += GROUP_ITEMS) {
        records[row].keys = keys_of_query(&w->seq, (w->first_row + row) / packed_heads(w));
        records[row].row_maxes[0] = -INFINITY;
        records[row].row_sum = 0;
        if (PAUSE_QUADS) /* a pause saves the whole record */
            records[row].row_maxes[1] = -INFINITY;
    }
    t->parkings = 0;
    t->is_partial = is_partial;
    EACH(r, ITEM_ROWS) {
        t->state[r] = empty_softmax();
        EACH(n, ACC_VECTORS)
            t->acc[r][n] = 0;
    }
}

INLINE void clear_scores(accumulator *t) {
    EACH(r, ITEM_ROWS)
        EACH(n, ITEM_KEYS)
            t->scores[r][n] = 0;
}

/* The (column, row) of this work-item's first element of the accumulator. The others lie at constant offsets.
 */
INLINE int2 fresh_corner(const work *w, int count) {
    return first_acc(fresh(item_id(), count)) + (int2)(w->slice * SLICE_DIM, 0);
}

INLINE int row_from(int2 corner, int r) {
    return corner.y + (item_row(r) - item_row(0));
}

INLINE void scores_from_dots(const work *w, accumulator *t, score_terms terms, int first_key) {
    EACH(r, ITEM_ROWS) {
        FIND_ROW(head, i, w, item_row(r));
        if (DECODES && WITH_ALIBI)
            terms.slope = score_terms_of(head).slope;
        const float distance = distance_of(w, i, first_key);
        EACH(n, ITEM_KEYS)
            t->scores[r][n] = finish_score(terms, t->scores[r][n] * terms.dot_scale,
                                           distance - (item_key(n) - item_key(0)));
    }
}

INLINE void finish_tile_scores(const work *w, accumulator *t, score_terms terms, key_ranges seen_by_all,
                               local const row_record *records, int tile) {
    const int first_key = tile + item_key(0);
    const bool fuses = FUSES_BIAS && given(w, OPERAND_BIAS) && is_mixed(w, tile);
    const float factor = fuses ? terms.dot_scale : 1;
    if (!fuses)
        scores_from_dots(w, t, terms, first_key);
    if (is_mixed(w, tile) && (!takes_dense_tile(w, tile) ||
                              (TESTS_DOTS && fuses && !are_finite(t->scores[0], ITEM_ROWS * ITEM_KEYS)))) {
        const int2 corner = fresh_corner(w, tile);
        EACH(r, ITEM_ROWS) {
            FIND_ROW(head, i, w, row_from(corner, r));
            apply_pair_by_pair(head, i, records[row_from(corner, r)].keys, first_key, factor, t->scores[r]);
        }
        return;
    }
    if (is_mixed(w, tile)) {
        const int2 corner = fresh_corner(w, tile);
        EACH(r, ITEM_ROWS) {
            FIND_ROW(head, i, w, row_from(corner, r));
            apply_dense_rules(head, i, first_key, factor, t->scores[r]);
        }
    }
    if (covers(seen_by_all, tile, tile + TILE_KEYS))
        return;
    const int2 corner = fresh_corner(w, tile);
    EACH(r, ITEM_ROWS) {
        const key_ranges own = counted_from(records[row_from(corner, r)].keys, first_key);
        EACH(n, ITEM_KEYS)
            t->scores[r][n] = SEES(own, item_key(n) - item_key(0)) ? t->scores[r][n] : -INFINITY;
    }
}

INLINE void find_row_maxes(const accumulator *t, float *new_max, local uint *scratch) {
    EACH(r, ITEM_ROWS) {
        new_max[r] = t->scores[r][0];
        EACH(n, ITEM_KEYS - 1)
            new_max[r] = fmax(new_max[r], t->scores[r][n + 1]);
    }
    reduce_lanes(TAKE_MAX, new_max, ITEM_ROWS, ROW_PEERS, scratch);
}

/* Turns scores into weights, in place. `new_max` has each row's largest score in the tile. */
INLINE void tile_softmax(accumulator *t, float *new_max) {
    bool any_rises = false;
    EACH(r, ITEM_ROWS) {
        new_max[r] = lagging_max(t->state[r], new_max[r] - WEIGHT_LIFT);
        any_rises |= new_max[r] != t->state[r].row_max;
    }
    if (any_rises) {
        EACH(r, ITEM_ROWS) {
            const float rescale = raise_max(&t->state[r], new_max[r]);
            EACH(n, ACC_VECTORS)
                t->acc[r][n] *= rescale;
        }
    }
    EACH(r, ITEM_ROWS) {
        const float base = finite_max(t->state[r].row_max);
        EACH(n, ITEM_KEYS)
            t->state[r].row_sum += t->scores[r][n] = weight_of(t->scores[r][n], base);
    }
}

INLINE void drop_weights(const work *w, accumulator *t, local const uchar *dropped) {
    if (!drops_any(w))
        return;
    EACH(r, ITEM_ROWS)
        EACH(n, ITEM_KEYS)
            t->scores[r][n] = was_dropped(dropped, TILE_KEYS, item_row(r), item_key(n)) ? 0 : t->scores[r][n];
}

#endif
