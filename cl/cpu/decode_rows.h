/* What decode:cpu keeps for each row, and the blocks of registers in which it multiplies them. */
#ifndef CLATTN_CPU_DECODE_ROWS_H
#define CLATTN_CPU_DECODE_ROWS_H

#include "cl/cpu/prefetch_decode.h"
#include "cl/cpu/scratch.h"

#define KEY_VECTORS (TILE_KEYS / LANES)
#define HEAD_VECTORS DIVIDE_UP(HEAD_DIM, LANES)
#define VALUE_VECTORS DIVIDE_UP(VALUE_DIM, LANES)

/* A block of registers is `height` rows by `width` keys, or vectors of values. It takes half of the
 * registers, which covers the latency of its additions, or with three rows three quarters. Its height is
 * TALL, or TILE_BLOCK for the last rows. */
enum { TALL = TALLEST_BLOCK(TILE_BLOCK), WIDEST = 8 };
#define WIDTH_FOR(height) ((height) == 1 ? WIDEST : (height) == 4 ? LANES / 4 : LANES / 2)
#define EACH_ROW(r) EACH_BELOW(r, height, TALL)
#define EACH_ACROSS(n) EACH_BELOW(n, width, WIDEST)

/* The steps that a block takes between prefetches, in which a tall one reads up to eight cache lines. */
enum { STEPS = LANES == 8 ? 8 : K_TYPE == TYPE_F32 ? 2 : 4 };

typedef union per_key {
    floatv vectors[KEY_VECTORS];
    float each[TILE_KEYS];
} per_key;

typedef struct row {
    floatv q[HEAD_VECTORS]; /* scaled */
    floatv acc[VALUE_VECTORS];
    per_key scores; /* and then weights */
    per_key terms;
    softmax state; /* the lanes share row_max, and each has part of row_sum */
    score_terms scoring;
    int h, i;
    float q_unit; /* what 1 stands for, if q holds integers */
} row;

#endif
