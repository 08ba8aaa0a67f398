/* The softmax and the output of a GPU kernel, over scores and sums that stay in registers.
 *
 * The kernel defines what one work-item holds: ITEM_ROWS queries, with ITEM_KEYS scores and ITEM_VALUES sums
 * each, the sums in vectors of SUM_RUN, at the places that item_row, item_key, item_value and first_sum give.
 * ROW_PEERS is the bits in which the ids of the work-items that share a query differ. VALUES_PAIRED stores
 * neighbouring sums two at a time. WEIGHT_TYPE is what the weights are rounded to for their product. */
#ifndef CLATTN_GPU_ACCUMULATOR_H
#define CLATTN_GPU_ACCUMULATOR_H

#include "cl/common/block_mask.h"
#include "cl/common/parking.h"
#include "cl/common/softmax.h"
#include "cl/gpu/dropout_tile.h"
#include "cl/gpu/subgroup.h"
#include "cl/shared/row_record.h"

/* Weights that are rounded to f16 vanish below 2^-25, and a million of those are 3% of a row. So its top is
 * set this far below its scores. With TOP_SLACK, weights then reach 2^15, which f16 just holds. */
#define WEIGHT_LIFT (WEIGHT_TYPE == TYPE_F16 ? 7 / LOG2_PER_SCORE : 0)

typedef PASTE(float, SUM_RUN) sum_run;
#define ITEM_RUNS (ITEM_VALUES / SUM_RUN)

typedef struct register_tile {
    /* In the vectors that the products work on. As single floats, Intel's compiler would keep a second copy.
     */
    sum_run sums[ITEM_ROWS][ITEM_RUNS];
    float scores[ITEM_ROWS][ITEM_KEYS]; /* dot products, then weights */
    softmax state[ITEM_ROWS];           /* with this work-item's share of the total */
    uint parkings;
} register_tile;

/* A barrier must follow. */
INLINE void start_rows(const work *w, register_tile *t, local row_record *records) {
    for (int row = item_id(); row < TILE_ROWS; row += GROUP_ITEMS) {
        records[row].keys = keys_of_query(&w->seq, w->first_row + row);
        records[row].tops[0] = -INFINITY;
        records[row].total = 0;
    }
    t->parkings = 0;
    EACH(r, ITEM_ROWS) {
        t->state[r] = empty_softmax();
        EACH(n, ITEM_RUNS)
            t->sums[r][n] = 0;
    }
}

INLINE void clear_scores(register_tile *t) {
    EACH(r, ITEM_ROWS)
        EACH(n, ITEM_KEYS)
            t->scores[r][n] = 0;
}

/* The (column, row) of this work-item's first sum. The others lie at constant offsets. */
INLINE int2 fresh_corner(const work *w, int count) {
    return first_sum(fresh(item_id(), count)) + (int2)(w->slice * SLICE_DIM, 0);
}

INLINE int row_from(int2 corner, int r) {
    return corner.y + (item_row(r) - item_row(0));
}

INLINE void finish_scores(const work *w, register_tile *t, score_terms terms, key_ranges seen_by_all,
                          local const row_record *records, int tile) {
    const int first_key = tile + item_key(0);
    EACH(r, ITEM_ROWS) {
        const float distance = distance_of(w, w->first_row + item_row(r), first_key);
        EACH(n, ITEM_KEYS)
            t->scores[r][n] = finish_score(terms, t->scores[r][n] * terms.dot_scale,
                                           distance - (item_key(n) - item_key(0)));
    }
    const bool mixed = is_mixed(w, tile);
    if (!mixed && covers(seen_by_all, tile, tile + TILE_KEYS))
        return;
    const int2 corner = fresh_corner(w, tile);
    EACH(r, ITEM_ROWS) {
        const key_ranges own = counted_from(records[row_from(corner, r)].keys, first_key);
        EACH(n, ITEM_KEYS) {
            const int offset = item_key(n) - item_key(0);
            const bool in_range = SEES(own, offset);
            const float term = mixed ? pair_term(w, in_range, w->first_row + item_row(r), first_key + offset)
                               : in_range ? 0
                                          : -INFINITY;
            t->scores[r][n] = ADD_TERM(t->scores[r][n], term);
        }
    }
}

/* Turns scores into weights, in place. */
INLINE void weigh_scores(register_tile *t, local uint *scratch) {
    float top[ITEM_ROWS];
    EACH(r, ITEM_ROWS) {
        top[r] = t->scores[r][0];
        EACH(n, ITEM_KEYS - 1)
            top[r] = fmax(top[r], t->scores[r][n + 1]);
    }
    reduce_lanes(TAKE_MAX, top, ITEM_ROWS, ROW_PEERS, scratch);

    bool any_rises = false;
    EACH(r, ITEM_ROWS) {
        top[r] = lagging_top(t->state[r], top[r] - WEIGHT_LIFT);
        any_rises |= top[r] != t->state[r].top;
    }
    if (any_rises) {
        EACH(r, ITEM_ROWS) {
            const float shrink = raise_top(&t->state[r], top[r]);
            EACH(n, ITEM_RUNS)
                t->sums[r][n] *= shrink;
        }
    }
    EACH(r, ITEM_ROWS) {
        const float base = baseline(t->state[r].top);
        EACH(n, ITEM_KEYS)
            t->state[r].total += t->scores[r][n] = weight_of(t->scores[r][n], base);
    }
}

INLINE void drop_weights(const work *w, register_tile *t, local const uchar *dropped) {
    if (!drops_any(w))
        return;
    EACH(r, ITEM_ROWS)
        EACH(n, ITEM_KEYS)
            t->scores[r][n] = was_dropped(dropped, TILE_KEYS, item_row(r), item_key(n)) ? 0 : t->scores[r][n];
}

INLINE int4 column_offsets(int n) {
    return (int4)(item_value(n) - item_value(0), item_value(n + 1) - item_value(0),
                  item_value(n + 2) - item_value(0), item_value(n + 3) - item_value(0));
}

/* A work-item's nth vector of sums in query i, as parked. */
BRANCHING sum_run parked_run(const work *w, int i, int first_column, int n) {
    float each[SUM_RUN];
    EACH(four, SUM_RUN / 4) {
        const int4 columns = first_column + column_offsets(n * SUM_RUN + 4 * four);
        vstore4(parked_four(OPERAND_OUT, query_row(w, OPERAND_OUT, i), columns), four, each);
    }
    return PASTE(vload, SUM_RUN)(0, each);
}

BRANCHING sum_run park_run(const work *w, int i, int first_column, int n, sum_run earlier, sum_run recent) {
    float before[SUM_RUN], each[SUM_RUN];
    PASTE(vstore, SUM_RUN)(earlier, 0, before);
    PASTE(vstore, SUM_RUN)(recent, 0, each);
    EACH(four, SUM_RUN / 4) {
        const int4 columns = first_column + column_offsets(n * SUM_RUN + 4 * four);
        const float4 left = park_four(OPERAND_OUT, query_row(w, OPERAND_OUT, i), i < w->seq.q_len, columns,
                                      vload4(four, before), vload4(four, each));
        vstore4(left, four, each);
    }
    return PASTE(vload, SUM_RUN)(0, each);
}

/* Parks one of the work-item's vectors, or else adds what is parked of it. */
INLINE void carry_run(const work *w, register_tile *t, bool parks, int2 corner, const float *shrinks,
                      int run) {
    const int r = run / ITEM_RUNS, n = run % ITEM_RUNS, i = w->first_row + row_from(corner, r);
    const bool exists = i < w->seq.q_len;
    if (parks) {
        const sum_run earlier = exists && t->parkings ? parked_run(w, i, corner.x, n) * shrinks[r] : 0;
        t->sums[r][n] = park_run(w, i, corner.x, n, earlier, t->sums[r][n]);
    } else if (exists) {
        t->sums[r][n] += parked_run(w, i, corner.x, n) * shrinks[r];
    }
}

/* Sums are parked between stretches of keys. Those go by position, so tiles that are skipped change no bits.
 */
INLINE int end_of_stretch(const work *w, key_ranges keys, int tile) {
    const uint length = PARKING_TILES * TILE_KEYS;
    return may_park(w) ? min((uint)keys.near_end, (tile / length + 1) * length) : keys.near_end;
}

INLINE bool leads_row(const register_tile *t) {
    return (fresh(item_id(), t->parkings) & ROW_PEERS) == 0;
}

/* Ends a stretch: each work-item gets the whole of its rows' recent totals. */
INLINE void share_totals(register_tile *t, local uint *scratch) {
    float totals[ITEM_ROWS];
    EACH(r, ITEM_ROWS)
        totals[r] = t->state[r].total;
    reduce_lanes(TAKE_SUM, totals, ITEM_ROWS, ROW_PEERS, scratch);
    EACH(r, ITEM_ROWS)
        t->state[r].total = totals[r];
}

INLINE void park_rows(const work *w, register_tile *t, local row_record *records) {
    const int2 corner = fresh_corner(w, t->parkings);
    const bool leads = leads_row(t);
    float shrinks[ITEM_ROWS];
    EACH(r, ITEM_ROWS) {
        local row_record *record = &records[row_from(corner, r)];
        softmax earlier = {record->tops[t->parkings % 2], leads ? record->total : 0};
        shrinks[r] = carry_total(&earlier, &t->state[r]);
        t->state[r].total = leads ? t->state[r].total : 0;
        if (leads) {
            record->tops[(t->parkings + 1) % 2] = earlier.top;
            record->total = earlier.total;
        }
    }
    const work own = fresh_work(w, t->parkings);
    EACH_WRITTEN_OUT(run, ITEM_ROWS * ITEM_RUNS, carry_run(&own, t, true, corner, shrinks, run));
    t->parkings++;
}

INLINE void unpark_rows(const work *w, register_tile *t, local const row_record *records) {
    const int2 corner = fresh_corner(w, t->parkings);
    float shrinks[ITEM_ROWS];
    EACH(r, ITEM_ROWS) {
        local const row_record *record = &records[row_from(corner, r)];
        softmax whole = {record->tops[t->parkings % 2], record->total};
        shrinks[r] = carry_total(&whole, &t->state[r]);
        t->state[r].total = whole.total;
    }
    const work own = fresh_work(w, t->parkings);
    EACH_WRITTEN_OUT(run, ITEM_ROWS * ITEM_RUNS, carry_run(&own, t, false, corner, shrinks, run));
}

INLINE void store_sums(const work *w, int i, row_result result, const float *sums) {
    global uchar *out = query_row(w, OPERAND_OUT, i);
    const int first = w->slice * SLICE_DIM;
    const bool unclipped = VALUE_SLICES * SLICE_DIM == VALUE_DIM;
    if (VALUES_PAIRED && Q_TYPE != TYPE_F32 && VALUE_DIM % 2 == 0 && rows_aligned(w, OPERAND_OUT, 4)) {
        EACH(n, ITEM_VALUES / 2) {
            const int d = first + item_value(2 * n);
            if (unclipped || d < VALUE_DIM)
                *(global uint *)(out + 2 * d) =
                    pack_pair(Q_TYPE, OUTPUT_OF(result, sums[2 * n]), OUTPUT_OF(result, sums[2 * n + 1]));
        }
    } else {
        EACH(n, ITEM_VALUES) {
            if (unclipped || first + item_value(n) < VALUE_DIM)
                store_element(Q_TYPE, out, first + item_value(n), OUTPUT_OF(result, sums[n]));
        }
    }
}

INLINE void store_rows(const work *w, register_tile *t, local const row_record *records) {
    if (t->parkings)
        unpark_rows(w, t, records);
    const int2 corner = fresh_corner(w, t->parkings);
    EACH(r, ITEM_ROWS) {
        const int i = w->first_row + row_from(corner, r);
        if (i < w->seq.rows) {
            const row_result result = finish_row(w, i, t->state[r].top, t->state[r].total);
            store_sums(w, i, result, (const float *)t->sums[r]);
            if (leads_row(t))
                store_lse(w, i, result.lse);
        }
    }
}

#endif
