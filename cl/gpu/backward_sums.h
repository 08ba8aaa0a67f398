/* The sums that become dQ, dK and dV on a GPU, and how they leave the registers: parked in the gradient
 * during a long walk, kept in the workspace between its legs, and stored at its end. */
#ifndef CLATTN_GPU_BACKWARD_SUMS_H
#define CLATTN_GPU_BACKWARD_SUMS_H

#include "cl/common/legs.h"
#include "cl/common/parking.h"
#include "cl/gpu/backward_lift.h"

/* The columns of a gradient that one work-group takes. query_gradients has only one gradient to hold, so on a
 * matrix unit it takes half as many slices. */
#ifdef UNIT_LANES
#define SLICES_OF(tensor) ((tensor) == OPERAND_DQ ? DIVIDE_UP(VALUE_SLICES, 2) : VALUE_SLICES)
#define SLICE_OF(tensor) ROUND_UP(DIVIDE_UP(DIM_OF(tensor), SLICES_OF(tensor)), 16)
#else
#define SLICE_OF(tensor) SLICE_DIM
#endif

/* A work-item's share of a gradient is ITEM_ROWS rows of ROW_SUMS, in the vectors that the products work on.
 */
typedef PASTE(float, ACC_WIDTH) sum_vector;
#define ROW_SUMS(tensor) (ITEM_VALUES * SLICE_OF(tensor) / SLICE_DIM / ACC_WIDTH)
#define ITEM_SUMS(tensor) (ITEM_ROWS * ROW_SUMS(tensor))
#define SUM_QUADS(tensor) (ITEM_SUMS(tensor) * (ACC_WIDTH / 4))

INLINE void clear_sums(int tensor, sum_vector *sums) {
    EACH(k, ITEM_SUMS(tensor))
        sums[k] = 0;
}

INLINE int gradient_rows(const work *w, int tensor) {
    return tensor == OPERAND_DQ ? w->seq.rows : key_gradient_rows(w);
}

INLINE global uchar *gradient_row(const work *w, int tensor, int row) {
    return tensor == OPERAND_DQ ? query_row(w, tensor, row) : key_gradient_row(w, tensor, row);
}

/* The (column, row) in the gradient of a work-item's first sum. */
INLINE int2 first_sum(const work *w, int tensor, uint item) {
    return first_acc(item) + (int2)(w->slice * SLICE_OF(tensor), w->first_row);
}

/* From there to its vector k. */
INLINE int2 offset_of_sums(int tensor, int k) {
    return (int2)(item_value(k % ROW_SUMS(tensor) * ACC_WIDTH) - item_value(0),
                  item_row(k / ROW_SUMS(tensor)) - item_row(0));
}

/* And on to the column of a vector's element e. */
INLINE int offset_in_sums(int e) {
    return item_value(e) - item_value(0);
}

/* A walk's next tile, and how many it has taken. */
typedef struct walk_progress {
    int tile;
    uint tiles;
} walk_progress;

/* The sums are next parked when so many tiles have been added to them, if another follows. */
INLINE uint next_parking(const work *w, uint tiles) {
    return may_park(w) ? (tiles / PARKING_TILES + 1) * PARKING_TILES : UINT_MAX;
}

/* Whether anything is parked when so many have been added, and none has followed yet. */
INLINE bool has_parked(const work *w, uint tiles) {
    return tiles > PARKING_TILES && may_park(w);
}

/* A walk goes in stretches, which end where the sums are parked, where the leg ends, or with the walk. */
INLINE uint tiles_after_stretch(const work *w, uint parking) {
    return min(parking, pauses(w) ? (w->args.grid.leg + 1) * w->args.grid.leg_tiles : UINT_MAX);
}

/* Parks one vector, or else adds what is parked of it. */
BRANCHING sum_vector carry_sum_vector(const work *w, int tensor, bool parks, uint tiles, int2 place,
                                      sum_vector recent) {
    global uchar *row = gradient_row(w, tensor, place.y);
    /* Slices that are wider than parking.h takes them for may reach past the row's end. */
    const bool exists =
        place.y < gradient_rows(w, tensor) && (SLICE_OF(tensor) <= SLICE_DIM || place.x < DIM_OF(tensor));
    float each[ACC_WIDTH];
    PASTE(vstore, ACC_WIDTH)(recent, 0, each);
    EACH(four, ACC_WIDTH / 4) {
        const int4 columns = place.x + (int4)(offset_in_sums(4 * four), offset_in_sums(4 * four + 1),
                                              offset_in_sums(4 * four + 2), offset_in_sums(4 * four + 3));
        const float4 earlier = exists && has_parked(w, tiles) ? parked_four(tensor, row, columns) : 0;
        const float4 own = vload4(four, each);
        vstore4(parks ? park_four(tensor, row, exists, columns, earlier, own) : earlier + own, four, each);
    }
    return PASTE(vload, ACC_WIDTH)(0, each);
}

/* Ends a stretch: parks the sums, or else in the last leg adds what is parked of them. They file past one
 * copy of that code: unrolled, it would take more registers than the products leave. */
INLINE void carry_gradient(const work *w, int tensor, bool parks, uint tiles, sum_vector *sums,
                           const row_lifts lifts) {
    const work own = fresh_work(w, tiles);
    const int2 corner = first_sum(&own, tensor, fresh(item_id(), tiles));
    const bool carries = parks || (has_parked(w, tiles) && !pauses(w));
    /* For a plain move, Intel's compiler would keep a second copy of the sums. */
    const float one = as_float(tied_to(as_int(1.0F), tiles));
    NO_UNROLL
    for (int k = carries ? 0 : ITEM_SUMS(tensor); k < ITEM_SUMS(tensor); k++) {
        const float lift = lift_of_row(lifts, k / ROW_SUMS(tensor));
        const sum_vector carried = carry_sum_vector(
            &own, tensor, parks, tiles, corner + offset_of_sums(tensor, k), sums[0] * inverse_power(lift, 0));
        EACH(n, ITEM_SUMS(tensor) - 1)
            sums[n] = sums[n + 1] * one;
        sums[ITEM_SUMS(tensor) - 1] = carried * lift;
    }
}

BRANCHING void store_sum_vector(int tensor, global uchar *row, int first_column, bool paired,
                                sum_vector values) {
    float each[ACC_WIDTH];
    PASTE(vstore, ACC_WIDTH)(values, 0, each);
    EACH(e, ACC_WIDTH) {
        const int d = first_column + offset_in_sums(e);
        if (d < DIM_OF(tensor) && !paired)
            store_element(TYPE_OF(tensor), row, d, each[e]);
        else if (d < DIM_OF(tensor) && e % 2 == 0)
            store_pair(TYPE_OF(tensor), row, d, each[e], each[e + 1]);
    }
}

BRANCHING bool has_gradient(const work *w, int tensor, int row) {
    return tensor == OPERAND_DQ ? record_entry(w, row, RECORD_FACTOR) != 0 : row < w->seq.kv_len;
}

INLINE void store_sums(const work *w, int tensor, const sum_vector *sums, const row_lifts lifts, int2 corner,
                       bool paired, float scale) {
    EACH(r, ITEM_ROWS) {
        const int row = corner.y + item_row(r) - item_row(0);
        if (row >= gradient_rows(w, tensor))
            continue;
        global uchar *to = gradient_row(w, tensor, row);
        const bool counts = has_gradient(w, tensor, row);
        const float unlift = inverse_power(lift_of_row(lifts, r), 0);
        EACH_WRITTEN_OUT(n, ROW_SUMS(tensor),
                         store_sum_vector(tensor, to, corner.x + offset_of_sums(tensor, n).x, paired,
                                          counts ? sums[r * ROW_SUMS(tensor) + n] * unlift * scale : 0));
    }
}

INLINE void store_gradient(const work *w, int tensor, uint tiles, const sum_vector *sums,
                           const row_lifts lifts) {
    /* Even without dropout: given a constant, Intel's compiler would keep a second copy of dV. */
    const float scale = tensor == OPERAND_DV ? w->args.dropout_gain : w->args.scale;
    const int2 corner = first_sum(w, tensor, fresh(item_id(), tiles));
    if (VALUES_PAIRED && DIM_OF(tensor) % 2 == 0 && rows_aligned(w, tensor, ROW_BYTES(TYPE_OF(tensor), 2)))
        store_sums(w, tensor, sums, lifts, corner, true, scale);
    else
        store_sums(w, tensor, sums, lifts, corner, false, scale);
}

/* ---- Legs. The first quad has the walk's progress, and the sums follow: dQ's, or dK's and then dV's. ----
 */

#define WALK_QUADS (1 + MAX_OF(SUM_QUADS(OPERAND_DQ), SUM_QUADS(OPERAND_DK) + SUM_QUADS(OPERAND_DV)))

INLINE void keep_sums(pause p, int tensor, sum_vector *sums) {
    const int first = 1 + (tensor == OPERAND_DV ? SUM_QUADS(OPERAND_DK) : 0);
    EACH(k, ITEM_SUMS(tensor)) {
        float each[ACC_WIDTH];
        PASTE(vstore, ACC_WIDTH)(sums[k], 0, each);
        EACH(four, ACC_WIDTH / 4)
            vstore4(keep_floats(p, first + k * (ACC_WIDTH / 4) + four, vload4(four, each)), four, each);
        sums[k] = PASTE(vload, ACC_WIDTH)(0, each);
    }
}

/* With the sums of dQ or dK. Returns where the rest is to be kept. */
INLINE pause keep_walk(work *w, pause_step step, walk_progress *at, int tensor, sum_vector *sums) {
    const pause p = pause_of(w, step, all_record_floats(&w->args));
    const int4 kept = keep_ints(p, 0, (int4)(at->tile, at->tiles, w->h, 0));
    at->tile = kept.x;
    at->tiles = kept.y;
    if (tensor == OPERAND_DK)
        w->h = kept.z;
    keep_sums(p, tensor, sums);
    return p;
}

#endif
