/* Long sums for kernels that have no registers for the earlier part: it is parked in the element of the
 * output that the sum will become. A 16-bit element holds it as bf16, which has a float's range. */
#ifndef CLATTN_COMMON_PARKING_H
#define CLATTN_COMMON_PARKING_H

#include "cl/common/elements.h"
#include "cl/common/long_sum.h"

/* The terms between two carries. At worst they lose 1.5e-5 of the sum with f32, and 2.4e-4 otherwise. */
#define PARKING_TERMS (COMPUTE_TYPE == TYPE_F32 ? 256 : 4096)
#define PARKING_TILES MAX_OF(1, PARKING_TERMS / TILE_KEYS)

#define PARKED_TYPE(tensor) (TYPE_OF(tensor) == TYPE_F32 ? TYPE_F32 : TYPE_BF16)

INLINE bool may_park(const work *w) {
    return !w->args.outputs_only_written;
}

/* A slice of the columns may reach past a row's end. */
INLINE bool in_row(int tensor, int d) {
    return VALUE_SLICES * SLICE_DIM == DIM_OF(tensor) || d < DIM_OF(tensor);
}

INLINE float parked_element(int tensor, global const uchar *row, int d) {
    return in_row(tensor, d) ? load_element(PARKED_TYPE(tensor), row, d) : 0;
}

/* Whether four columns go through one address. Those of kept_keys.h are neighbours, and it has no registers
 * for four addresses. */
INLINE bool moves_fours(int tensor) {
    return TILE_K_LOCAL && VALUE_SLICES * SLICE_DIM == DIM_OF(tensor);
}

/* The earlier parts in four columns of a row. */
BRANCHING float4 parked_four(int tensor, global const uchar *row, int4 columns) {
    if (moves_fours(tensor) && PARKED_TYPE(tensor) == TYPE_F32)
        return vload4(0, (global const float *)row + columns.x);
    if (moves_fours(tensor))
        return as_float4(widen_bf16(convert_uint4(vload4(0, (global const ushort *)row + columns.x))));
    return (float4)(parked_element(tensor, row, columns.x), parked_element(tensor, row, columns.y),
                    parked_element(tensor, row, columns.z), parked_element(tensor, row, columns.w));
}

INLINE void park_element(int tensor, global uchar *row, int d, float value) {
    if (!in_row(tensor, d))
        return;
    if (PARKED_TYPE(tensor) == TYPE_F32)
        ((global float *)row)[d] = value;
    else
        ((global ushort *)row)[d] = as_uint(value) >> 16;
}

/* Carries four sums, and returns what stays of their recent parts. Only a row that `exists` is written. That
 * is no branch for the caller to take: compilers would keep two copies of its sums. */
BRANCHING float4 park_four(int tensor, global uchar *row, bool exists, int4 columns, float4 earlier,
                           float4 recent) {
    float4 after = earlier + recent;
    if (PARKED_TYPE(tensor) == TYPE_BF16)
        after = as_float4(widen_bf16(round_to_bf16(as_uint4(after))));
    const float4 left = LEFT_BEHIND(earlier, after, recent);
    /* Never NaN. But unless the stores need it, compilers put it off until all are done, and spill its
     * inputs. */
    after = isnan(left) ? left : after;
    if (exists && moves_fours(tensor) && PARKED_TYPE(tensor) == TYPE_F32) {
        vstore4(after, 0, (global float *)row + columns.x);
    } else if (exists && moves_fours(tensor)) {
        vstore4(convert_ushort4(as_uint4(after) >> 16), 0, (global ushort *)row + columns.x);
    } else if (exists) {
        park_element(tensor, row, columns.x, after.x);
        park_element(tensor, row, columns.y, after.y);
        park_element(tensor, row, columns.z, after.z);
        park_element(tensor, row, columns.w, after.w);
    }
    return left;
}

INLINE int4 four_from(int d) {
    return d + (int4)(0, 1, 2, 3);
}

#endif
