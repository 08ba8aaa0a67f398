/* What a work-item holds in a kernel for a matrix unit. accumulator.h says what these names mean.
 * Each subgroup takes a run of the tile's rows, in fragments, and the unit's layout deals those to its lanes.
 */
#ifndef CLATTN_GPU_MMA_LAYOUT_H
#define CLATTN_GPU_MMA_LAYOUT_H

#include "cl/gpu/mma/emulated.h"
#include "cl/gpu/mma/transposed.h"

#define SUBGROUP_ROWS (TILE_ROWS / (GROUP_ITEMS / UNIT_LANES))
#define ROW_FRAGMENTS (SUBGROUP_ROWS / UNIT_ROWS)
#define ITEM_ROWS (ROW_FRAGMENTS * LANE_ROWS)
#define ITEM_KEYS (TILE_KEYS / 16 * LANE_COLUMNS)
#define ITEM_VALUES (SLICE_DIM / 16 * LANE_COLUMNS)
#define ACC_WIDTH C_FLOATS
#define WEIGHT_TYPE COMPUTE_TYPE

INLINE int fragment_row(int m) {
    return item_id() / UNIT_LANES * SUBGROUP_ROWS + m * UNIT_ROWS;
}

INLINE int item_row(int r) {
    return fragment_row(r / LANE_ROWS) + lane_row(lane_id(), r % LANE_ROWS);
}

INLINE int item_key(int n) {
    return n / LANE_COLUMNS * 16 + lane_column(lane_id(), n % LANE_COLUMNS);
}

INLINE int item_value(int n) {
    return item_key(n);
}

INLINE int2 first_acc(uint item) {
    const uint lane = item % UNIT_LANES;
    return (int2)(lane_column(lane, 0), item / UNIT_LANES * SUBGROUP_ROWS + lane_row(lane, 0));
}

#endif
