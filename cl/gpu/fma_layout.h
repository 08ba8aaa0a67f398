/* What a work-item holds in the kernels without a matrix unit. accumulator.h says what these names mean.
 *
 * The work-items form a grid, TILE_ACROSS wide and DOWN high. Each holds every DOWN-th row, and of those
 * every TILE_ACROSS-th dot product and every TILE_ACROSS-th four columns of the accumulator. */
#ifndef CLATTN_GPU_FMA_LAYOUT_H
#define CLATTN_GPU_FMA_LAYOUT_H

#include "cl/common/work.h"

#define DOWN (GROUP_ITEMS / TILE_ACROSS)
#define ITEM_ROWS (TILE_ROWS / DOWN)
#define ITEM_KEYS (TILE_KEYS / TILE_ACROSS)
#define ITEM_VALUES (SLICE_DIM / TILE_ACROSS)
#define KEY_RUN 1
#define ACC_WIDTH 4
#define ROW_PEERS (TILE_ACROSS - 1)
#define VALUES_PAIRED 0
#define WEIGHT_TYPE TYPE_F32
#define TEAM_SIZE 1

INLINE int team_member(uint item) {
    return 0;
}

/* The (own row, other) of a work-item's dot product. */
INLINE int2 place_of_dot(uint item, int r, int n) {
    return (int2)(item / TILE_ACROSS + r * DOWN, item % TILE_ACROSS + n * TILE_ACROSS);
}

INLINE int item_row(int r) {
    return place_of_dot(item_id(), r, 0).x;
}

INLINE int item_key(int n) {
    return place_of_dot(item_id(), 0, n).y;
}

INLINE int item_value(int n) {
    return 4 * item_key(n / 4) + n % 4;
}

/* The (column, row) of a work-item's first element of the accumulator. */
INLINE int2 first_acc(uint item) {
    return place_of_dot(item, 0, 0).yx * (int2)(4, 1);
}

#endif
