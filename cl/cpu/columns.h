/* Rows of queries, turned so that a CPU's lanes run across them, in panels of TILE_VECTORS registers. */
#ifndef CLATTN_CPU_COLUMNS_H
#define CLATTN_CPU_COLUMNS_H

#include "cl/cpu/bf16_dot.h"
#include "cl/cpu/scratch.h"

#define PANEL_ROWS (TILE_VECTORS * LANES)
#define EACH_VECTOR(v) EACH(v, TILE_VECTORS)

#define PADDED(dim) PADDED_FLOATS(dim, TILE_BLOCK, LANES)

/* One value for each query of a panel. */
typedef union column {
    floatv vectors[TILE_VECTORS];
    float rows[PANEL_ROWS];
} column;

/* Reads a panel's rows of Q or dout into columns. Rows past the sequence's end are zeros. Pairs cannot take
 * the factor. */
INLINE void load_columns(const work *w, int tensor, int first_row, float factor, SCRATCH column *columns) {
    const ulong stride = row_stride(w, tensor);
    NO_UNROLL
    for (int v = 0; v < TILE_VECTORS; v++) {
        const int i = first_row + v * LANES, count = w->seq.q_len - i;
        global const uchar *first = query_row(w, tensor, i);
        NO_UNROLL
        for (int n = 0; n < STEP_VECTORS(tensor); n++) {
            floatv x[LANES];
            NO_UNROLL
            for (int r = 0; r < LANES; r++)
                x[r] = r < count ? load_steps(tensor, first + r * stride, n) : 0;
            transpose(x);
            EACH(e, LANES)
                columns[n * LANES + e].vectors[v] = TILE_PAIRS ? x[e] : x[e] * factor;
        }
    }
}

/* The reverse, for the output or dq. A row with a factor of 0 is 0, whatever its columns hold. */
INLINE void store_columns(const work *w, int tensor, int first_row, const column *factors,
                          const SCRATCH column *columns) {
    const ulong stride = row_stride(w, tensor);
    NO_UNROLL
    for (int v = 0; v < TILE_VECTORS; v++) {
        const int i = first_row + v * LANES, count = min(w->seq.rows - i, LANES);
        global uchar *first = query_row(w, tensor, i);
        const floatv factor = factors->vectors[v];
        NO_UNROLL
        for (int n = 0; n < VECTORS_OF(tensor) && count > 0; n++) {
            floatv x[LANES];
            EACH(e, LANES)
                x[e] = factor == 0 ? 0 : factor * columns[n * LANES + e].vectors[v];
            transpose(x);
            NO_UNROLL
            for (int r = 0; r < count; r++)
                store_vector(Q_TYPE, first + r * stride, n, DIM_OF(tensor), x[r]);
        }
    }
}

INLINE void clear_columns(SCRATCH column *columns, int count) {
    for (int d = 0; d < count; d++)
        EACH_VECTOR(v)
            columns[d].vectors[v] = 0;
}

#endif
