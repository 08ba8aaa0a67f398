/* The matrix products of the CPU kernels for many queries. A block of TILE_BLOCK x TILE_VECTORS registers
 * holds the results. Each step loads vectors of one operand, and broadcasts single elements of the other. */
#ifndef CLATTN_CPU_MICROKERNEL_H
#define CLATTN_CPU_MICROKERNEL_H

#include "cl/cpu/pack_kv.h"

#define STEPS_PER_FETCH 16

#define EACH_IN_BLOCK(n, v)                                                                                  \
    EACH(n, TILE_BLOCK)                                                                                      \
        EACH_VECTOR(v)

/* The two operands of a product: at each step, a few adjacent vectors and one element for each n of a block.
 */
typedef struct vector_walk {
    SCRATCH const floatv *at;
    int count, step;
} vector_walk;

typedef struct element_walk {
    SCRATCH const float *at;
    int count, n_stride, step;
} element_walk;

INLINE void add_products(floatv block[TILE_BLOCK][TILE_VECTORS], vector_walk a, element_walk b, int steps,
                         row_prefetcher *ahead) {
    NO_UNROLL
    for (; steps > 0; steps -= STEPS_PER_FETCH) {
        fetch_some(ahead);
        UNROLL_BY(4)
        for (int step = 0; step < min(steps, STEPS_PER_FETCH); step++, a.at += a.step, b.at += b.step) {
            EACH_IN_BLOCK(n, v) {
                if (n < b.count && v < a.count)
                    block[n][v] = add_step(block[n][v], a.at[v], b.at[n * b.n_stride]);
            }
        }
    }
}

INLINE vector_walk walk_columns(SCRATCH const column *columns) {
    const vector_walk walk = {columns->vectors, TILE_VECTORS, TILE_VECTORS};
    return walk;
}

/* S = factor * Q K' for `count` staged rows, or likewise dP from dO and V. */
INLINE void gemm_qk(SCRATCH const column *columns, float factor, int tensor, SCRATCH const float *staged,
                    int count, SCRATCH column *dots, row_prefetcher *ahead) {
    for (int key = 0; key < count; key += TILE_BLOCK) {
        floatv block[TILE_BLOCK][TILE_VECTORS] = {{0}};
        const element_walk keys = {staged + key * STAGED_STRIDE(tensor), TILE_BLOCK, STAGED_STRIDE(tensor),
                                   1};
        add_products(block, walk_columns(columns), keys, DIVIDE_UP(DIM_OF(tensor), PER_STEP), ahead);
        EACH_IN_BLOCK(n, v)
            dots[key + n].vectors[v] = block[n][v] * factor;
    }
}

/* gemm_pv's columns from `begin` to `end`, in blocks of `width`. */
INLINE void gemm_pv_columns(SCRATCH column *acc, const floatv *rescale, int tensor,
                            SCRATCH const float *staged, int count, SCRATCH const column *weights,
                            row_prefetcher *ahead, int begin, int end, int width) {
    NO_UNROLL
    for (int d = begin; d < end; d += width) {
        floatv block[TILE_BLOCK][TILE_VECTORS] = {{0}};
        const element_walk values = {staged + d, width, 1, STAGED_STRIDE(tensor)};
        add_products(block, walk_columns(weights), values, count / PER_STEP, ahead);
        EACH_IN_BLOCK(n, v) {
            if (n < width)
                acc[d + n].vectors[v] = acc[d + n].vectors[v] * (rescale ? rescale[v] : 1) + block[n][v];
        }
    }
}

/* O = O * rescale + P V, or likewise dQ from K. `rescale` may be null. Blocks of 6 end in one or two of 4
 * where that saves padding. */
INLINE void gemm_pv(SCRATCH column *acc, const floatv *rescale, int tensor, SCRATCH const float *staged,
                    int count, SCRATCH const column *weights, row_prefetcher *ahead) {
    const int dim = DIM_OF(tensor), narrow = TILE_BLOCK == 6 && dim % 4 == 0 ? dim % 3 * 4 : 0;
    gemm_pv_columns(acc, rescale, tensor, staged, count, weights, ahead, 0, dim - narrow, TILE_BLOCK);
    gemm_pv_columns(acc, rescale, tensor, staged, count, weights, ahead, dim - narrow, dim, 4);
}

#endif
