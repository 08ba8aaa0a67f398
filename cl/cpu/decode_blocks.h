/* decode:cpu's product with V in ggml's blocks. A block's scale multiplies the key's weight, once for 32
 * values. */
#ifndef CLATTN_CPU_DECODE_BLOCKS_H
#define CLATTN_CPU_DECODE_BLOCKS_H

#include "cl/cpu/decode_rows.h"

#define FOLDS_SCALES (IN_BLOCKS(V_TYPE) && !HAS_MINIMUM(V_TYPE))

enum { VALUE_BLOCKS = DIVIDE_UP(VALUE_DIM, MAX_BLOCK_ELEMENTS), HALF_BLOCK = MAX_BLOCK_ELEMENTS / 2 };

typedef union block_scales {
    VECTOR_OF(ushort) vectors[KEY_VECTORS];
    ushort each[TILE_KEYS];
} block_scales;

INLINE void gather_scales(const tile *t, block_scales scales[VALUE_BLOCKS]) {
    UNROLL_BY(4)
    for (size_t key = 0; key < TILE_KEYS; key++) {
        global const uchar *v = t->v[key];
        EACH(block, VALUE_BLOCKS)
            scales[block].each[key] = *(global const ushort *)(v + block * BLOCK_BYTES(V_TYPE));
    }
}

/* Adds a vector from element e of each half of a block. Nibbles of the two share their bytes. */
INLINE void accumulate_levels(SCRATCH row *rows, const per_key *weights, size_t block, uint e, const tile *t,
                              pacer *pace) {
    floatv acc[TALL][2] = {{0}};
    NO_UNROLL
    for (size_t key = 0; key < TILE_KEYS; key += STEPS) {
        keep_pace(pace, TALL * 2 * STEPS);
        EACH(step, STEPS) {
            global const uchar *start = (t->v + key)[step] + block * BLOCK_BYTES(V_TYPE);
            EACH(n, 2) {
                const floatv levels = VECTOR_OF(convert_float)(
                    LEVELS(V_TYPE, start, e + n * HALF_BLOCK, load_signed_bytes, load_lane_bits));
                EACH(r, TALL)
                    acc[r][n] += (weights[r].each + key)[step] * levels;
            }
        }
    }
    EACH(r, TALL)
        EACH(n, 2)
            rows[r].acc[(block * MAX_BLOCK_ELEMENTS + e + n * HALF_BLOCK) / LANES] += acc[r][n];
}

INLINE void accumulate_folded(SCRATCH row *rows, const tile *t, pacer *pace) {
    block_scales scales[VALUE_BLOCKS];
    gather_scales(t, scales);
    NO_UNROLL
    for (size_t block = 0; block < VALUE_BLOCKS; block++) {
        per_key weights[TALL];
        EACH(n, KEY_VECTORS)
            EACH(r, TALL)
                weights[r].vectors[n] = rows[r].scores.vectors[n] * widen_halves(scales[block].vectors[n]);
        NO_UNROLL
        for (uint e = 0; e < HALF_BLOCK; e += LANES)
            accumulate_levels(rows, weights, block, e, t, pace);
    }
}

#endif
