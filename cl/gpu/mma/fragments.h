/* The interface to a matrix unit. UNIT_LANES work-items together multiply a fragment of UNIT_ROWS queries by
 * one of 16 columns, 16 deep. The columns are keys when the product is scores, and value columns when it is
 * the accumulator. Of the result, a lane holds LANE_ROWS x LANE_COLUMNS floats.
 *
 * Each unit's file has three parts: its instruction's lane layout as the vendor documents it; the
 * instruction, for which emulated.h stands in when EMULATED is defined; and the functions declared here. */
#ifndef CLATTN_GPU_MMA_FRAGMENTS_H
#define CLATTN_GPU_MMA_FRAGMENTS_H

#define FOR_MATRIX_UNIT
#include "cl/common/elements.h"
#include "cl/gpu/subgroup.h"

/* 16-bit elements in local memory, `columns` to a row, laid out by tile_index. */
typedef struct local_tile {
    local ushort *elements;
    int columns;
} local_tile;

typedef local uint *emulation_scratch; /* unused on hardware */
typedef struct query_fragment query_fragment;
typedef struct column_fragment column_fragment;

/* c += a b, on one lane's registers. */
INLINE void instruction(float *c, const uint *a, const uint *b, emulation_scratch scratch);

/* Where a lane's row r and column n of a result lie in the fragment. */
INLINE int lane_row(uint lane, int r);
INLINE int lane_column(uint lane, int n);

/* Each takes the fragment whose corner is at (row, d) of a tile. */
INLINE query_fragment load_queries(local_tile q, int row, int d, emulation_scratch scratch);
INLINE column_fragment load_keys(local_tile k, int key, int d, emulation_scratch scratch);
INLINE column_fragment load_values(local_tile v, int key, int d, emulation_scratch scratch);

/* Leaves a fragment where load_queries finds it. */
INLINE void store_queries(local_tile q, int row, int d, query_fragment f);

/* In both, a lane's second row of results lies `pitch` floats after its first. */
INLINE query_fragment pack_weights(const float *weights, int pitch, emulation_scratch scratch);
INLINE void multiply_fragments(float *results, int pitch, query_fragment queries, column_fragment columns,
                               emulation_scratch scratch);

INLINE uint lane_id(void) {
    return item_id() % UNIT_LANES;
}

#if ON_DPAS
/* Blocks of 16 x 16, each contiguous, for block reads. */
#define TILE_PITCH(columns) (columns)
INLINE uint tile_index(local_tile t, uint row, uint column) {
    return row / 16 * 16 * t.columns + column / 16 * 256 + row % 16 * 16 + column % 16;
}
#else
/* Rows of an odd number of 16-byte pieces: eight rows' pieces then fall in different banks. */
#define TILE_PITCH(columns) ((columns) + 8)
INLINE uint tile_index(local_tile t, uint row, uint column) {
    return row * TILE_PITCH(t.columns) + column;
}
#endif

INLINE local ushort *tile_at(local_tile t, int row, int column) {
    return t.elements + tile_index(t, row, column);
}

#endif
