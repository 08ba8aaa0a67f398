/* What a work-item holds in a kernel for a matrix unit. accumulator.h says what these names mean.
 * Each subgroup takes a run of the tile's rows, in fragments, and the unit's layout deals those to its lanes.
 *
 * A team of subgroups may share their rows, and split the columns of the accumulator. They split Q K' too:
 *
 *   - by keys, with TILE_TEAM, as in oneDNN. A member then has room for more fragments of rows, and so loads
 *     each fragment of K and V for several products. It takes the softmax of its own keys.
 *   - by depth, where there are more subgroups than fragments of rows. A member then holds only a part of a
 *     wide Q. It takes the whole softmax. */
#ifndef CLATTN_GPU_MMA_LAYOUT_H
#define CLATTN_GPU_MMA_LAYOUT_H

#include "cl/gpu/mma/emulated.h"
#include "cl/gpu/mma/transposed.h"

#define KEY_MEMBERS TILE_TEAM
#define DEPTH_MEMBERS MAX_OF(1, GROUP_ITEMS / KEY_MEMBERS / UNIT_LANES * UNIT_ROWS / TILE_ROWS)
#define TEAM_SIZE (KEY_MEMBERS * DEPTH_MEMBERS)
#define MEMBER_KEYS (TILE_KEYS / KEY_MEMBERS)
#define MEMBER_ITEMS (GROUP_ITEMS / TEAM_SIZE) /* those that are the same member of their teams */
#define MEMBER_COLUMNS (SLICE_DIM / TEAM_SIZE)
#define SUBGROUP_ROWS (TILE_ROWS / (MEMBER_ITEMS / UNIT_LANES))
#define ROW_FRAGMENTS (SUBGROUP_ROWS / UNIT_ROWS)
#define ITEM_ROWS (ROW_FRAGMENTS * LANE_ROWS)
#define ITEM_KEYS (MEMBER_KEYS / 16 * LANE_COLUMNS)
#define ITEM_VALUES (MEMBER_COLUMNS / 16 * LANE_COLUMNS)
#define ACC_WIDTH C_FLOATS
#define WEIGHT_TYPE COMPUTE_TYPE

INLINE int team_member(uint item) {
    return TEAM_SIZE > 1 ? item / MEMBER_ITEMS : 0;
}

INLINE int first_row_of_subgroup(uint item) {
    return (item - team_member(item) * MEMBER_ITEMS) / UNIT_LANES * SUBGROUP_ROWS;
}

INLINE int first_key_of_member(uint item) {
    return KEY_MEMBERS > 1 ? team_member(item) * MEMBER_KEYS : 0;
}

/* A work-item of this subgroup, for the places of its fragments. All lanes must ask together. */
INLINE uint subgroup_item(void) {
    return KEY_MEMBERS > 1 ? same_in_all_lanes(item_id()) : item_id();
}

INLINE int fragment_row(int m) {
    return first_row_of_subgroup(subgroup_item()) + m * UNIT_ROWS;
}

INLINE int item_row(int r) {
    return first_row_of_subgroup(item_id()) + r / LANE_ROWS * UNIT_ROWS + lane_row(lane_id(), r % LANE_ROWS);
}

INLINE int item_column(int n) {
    return n / LANE_COLUMNS * 16 + lane_column(lane_id(), n % LANE_COLUMNS);
}

INLINE int item_key(int n) {
    return first_key_of_member(item_id()) + item_column(n);
}

INLINE int item_value(int n) {
    return team_member(item_id()) * MEMBER_COLUMNS + item_column(n);
}

INLINE int2 first_acc(uint item) {
    const uint lane = item % UNIT_LANES;
    return (int2)(team_member(item) * MEMBER_COLUMNS + lane_column(lane, 0),
                  first_row_of_subgroup(item) + lane_row(lane, 0));
}

#endif
