/* How a GPU kernel's accumulator leaves the registers: parked in the output between stretches of a long walk,
 * and normalised and stored at its end. */
#ifndef CLATTN_GPU_EPILOGUE_H
#define CLATTN_GPU_EPILOGUE_H

#include "cl/common/parking.h"
#include "cl/gpu/accumulator.h"

#if DECODES
#include "cl/common/split_kv.h"
#endif

INLINE int4 column_offsets(int n) {
    return (int4)(item_value(n) - item_value(0), item_value(n + 1) - item_value(0),
                  item_value(n + 2) - item_value(0), item_value(n + 3) - item_value(0));
}

/* Where query i's accumulator is parked. One of several splits uses its partial result, in which a slice
 * keeps to the bytes of its own columns. */
INLINE global uchar *parking_row(const work *w, const accumulator *t, int i) {
#if DECODES
    if (t->is_partial)
        return (global uchar *)(partial_of(w, i, w->split) + w->slice * SLICE_DIM) -
               ROW_BYTES(PARKED_TYPE(OPERAND_OUT), w->slice * SLICE_DIM);
#endif
    return query_row(w, OPERAND_OUT, i);
}

/* A work-item's nth vector of a row of the accumulator, as parked. */
BRANCHING acc_vector parked_vector(global const uchar *row, int first_column, int n) {
    float each[ACC_WIDTH];
    EACH(four, ACC_WIDTH / 4) {
        const int4 columns = first_column + column_offsets(n * ACC_WIDTH + 4 * four);
        vstore4(parked_four(OPERAND_OUT, row, columns), four, each);
    }
    return PASTE(vload, ACC_WIDTH)(0, each);
}

BRANCHING acc_vector park_vector(global uchar *row, bool exists, int first_column, int n, acc_vector earlier,
                                 acc_vector recent) {
    float before[ACC_WIDTH], each[ACC_WIDTH];
    PASTE(vstore, ACC_WIDTH)(earlier, 0, before);
    PASTE(vstore, ACC_WIDTH)(recent, 0, each);
    EACH(four, ACC_WIDTH / 4) {
        const int4 columns = first_column + column_offsets(n * ACC_WIDTH + 4 * four);
        const float4 left =
            park_four(OPERAND_OUT, row, exists, columns, vload4(four, before), vload4(four, each));
        vstore4(left, four, each);
    }
    return PASTE(vload, ACC_WIDTH)(0, each);
}

/* Parks one of the work-item's vectors, or else adds what is parked of it. */
INLINE void carry_vector(const work *w, accumulator *t, bool parks, int2 corner, const float *rescales,
                         int run) {
    const int r = run / ACC_VECTORS, n = run % ACC_VECTORS;
    FIND_ROW(head, i, w, row_from(corner, r));
    global uchar *row = parking_row(head, t, i);
    const bool exists = i < w->seq.q_len;
    /* For a long row whose columns need no test, offsets from one address take the fewest registers. */
    if (ITEM_VALUES > 16 && VALUE_SLICES * SLICE_DIM == VALUE_DIM) {
        row += ROW_BYTES(PARKED_TYPE(OPERAND_OUT), corner.x);
        corner.x = 0;
    }
    if (parks) {
        const acc_vector earlier = exists && t->parkings ? parked_vector(row, corner.x, n) * rescales[r] : 0;
        t->acc[r][n] = park_vector(row, exists, corner.x, n, earlier, t->acc[r][n]);
    } else if (exists) {
        t->acc[r][n] += parked_vector(row, corner.x, n) * rescales[r];
    }
}

/* The accumulator is parked between stretches of keys. Those go by position, so tiles that are skipped change
 * no bits. */
INLINE int end_of_stretch(const work *w, key_ranges keys, int tile) {
    const uint length = PARKING_TILES * TILE_KEYS;
    return may_park(w) ? min((uint)keys.near_end, (tile / length + 1) * length) : keys.near_end;
}

/* Of the work-items that share a row, in all members of a team, this one keeps its record and stores its
 * state. */
INLINE bool leads_row(const accumulator *t) {
    const uint item = fresh(item_id(), t->parkings);
    return (item & ROW_PEERS) == 0 && team_member(item) == 0;
}

/* Ends a stretch: each work-item gets the whole of its rows' recent row_sum. */
INLINE void reduce_row_sums(accumulator *t, local uint *scratch) {
    float row_sums[ITEM_ROWS];
    EACH(r, ITEM_ROWS)
        row_sums[r] = t->state[r].row_sum;
    reduce_lanes(TAKE_SUM, row_sums, ITEM_ROWS, ROW_PEERS, scratch);
    EACH(r, ITEM_ROWS)
        t->state[r].row_sum = row_sums[r];
}

INLINE void park_rows(const work *w, accumulator *t, local row_record *records) {
    const int2 corner = fresh_corner(w, t->parkings);
    const bool leads = leads_row(t);
    float rescales[ITEM_ROWS];
    EACH(r, ITEM_ROWS) {
        local row_record *record = &records[row_from(corner, r)];
        softmax earlier = {record->row_maxes[t->parkings % 2], leads ? record->row_sum : 0};
        rescales[r] = carry_row_sum(&earlier, &t->state[r]);
        t->state[r].row_sum = leads ? t->state[r].row_sum : 0;
        if (leads) {
            record->row_maxes[(t->parkings + 1) % 2] = earlier.row_max;
            record->row_sum = earlier.row_sum;
        }
    }
    const work own = fresh_work(w, t->parkings);
    EACH_WRITTEN_OUT(run, ITEM_ROWS * ACC_VECTORS, carry_vector(&own, t, true, corner, rescales, run));
    t->parkings++;
}

INLINE void unpark_rows(const work *w, accumulator *t, local const row_record *records) {
    const int2 corner = fresh_corner(w, t->parkings);
    float rescales[ITEM_ROWS];
    EACH(r, ITEM_ROWS) {
        local const row_record *record = &records[row_from(corner, r)];
        softmax whole = {record->row_maxes[t->parkings % 2], record->row_sum};
        rescales[r] = carry_row_sum(&whole, &t->state[r]);
        t->state[r].row_sum = whole.row_sum;
    }
    const work own = fresh_work(w, t->parkings);
    EACH_WRITTEN_OUT(run, ITEM_ROWS * ACC_VECTORS, carry_vector(&own, t, false, corner, rescales, run));
}

INLINE void store_output(const work *w, int i, row_result result, const float *acc) {
    global uchar *out = query_row(w, OPERAND_OUT, i);
    const int first = w->slice * SLICE_DIM;
    if (VALUES_PAIRED && VALUE_DIM % 2 == 0 && rows_aligned(w, OPERAND_OUT, ROW_BYTES(Q_TYPE, 2))) {
        EACH(n, ITEM_VALUES / 2) {
            const int d = first + item_value(2 * n);
            if (in_row(OPERAND_OUT, d))
                store_pair(Q_TYPE, out, d, OUTPUT_OF(result, acc[2 * n]), OUTPUT_OF(result, acc[2 * n + 1]));
        }
    } else if (moves_fours(OPERAND_OUT) && Q_TYPE == TYPE_BF16) { /* whose rounding takes registers */
        EACH(n, ITEM_VALUES / 4) {
            const uint4 bits = as_uint4(OUTPUT_OF(result, vload4(n, acc)));
            vstore4(convert_ushort4(round_to_bf16(bits)), 0,
                    (global ushort *)out + first + item_value(4 * n));
        }
    } else {
        EACH(n, ITEM_VALUES) {
            if (in_row(OPERAND_OUT, first + item_value(n)))
                store_element(Q_TYPE, out, first + item_value(n), OUTPUT_OF(result, acc[n]));
        }
    }
}

#if DECODES
INLINE void store_partial(const work *w, const accumulator *t, int r, int i) {
    finish_split(w, false, i, t->state[r].row_max, t->state[r].row_sum, leads_row(t));
    global float *partial = partial_of(w, i, w->split) + w->slice * SLICE_DIM;
    EACH(n, ITEM_VALUES) {
        if (i < w->seq.q_len && in_row(OPERAND_OUT, w->slice * SLICE_DIM + item_value(n)))
            partial[item_value(n)] = ((const float *)t->acc[r])[n];
    }
}
#endif

INLINE void store_row(const work *tile_work, const accumulator *t, int2 corner, int r) {
    FIND_ROW(w, i, tile_work, row_from(corner, r));
    if (i >= w->seq.rows)
        return;
#if DECODES
    if (t->is_partial) {
        store_partial(w, t, r, i);
        return;
    }
#endif
    const row_result result = finish_row(w, i, t->state[r].row_max, t->state[r].row_sum);
    store_output(w, i, result, (const float *)t->acc[r]);
    if (leads_row(t))
        store_lse(w, i, result.lse);
}

INLINE void store_rows(const work *w, accumulator *t, local const row_record *records) {
    if (t->parkings)
        unpark_rows(w, t, records);
    if (DECODES) /* a partial result overwrites what other work-items have parked */
        barrier(CLK_GLOBAL_MEM_FENCE);
    const int2 corner = fresh_corner(w, t->parkings);
    EACH_WRITTEN_OUT(r, ITEM_ROWS, store_row(w, t, corner, r));
}

#endif
