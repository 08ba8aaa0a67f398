/* The decoder and the encoder of each quantised type. The blocks are ggml's, bit for bit:
 *
 *   q8_0   an f16 scale, then 32 signed bytes
 *   q4_0   an f16 scale, then 16 bytes: byte n has codes n (low half) and n + 16 (high half), each plus 8
 */
#ifndef CLATTN_SHARED_BLOCKS_H
#define CLATTN_SHARED_BLOCKS_H

#include "cl/shared/half.h"
#include "cl/shared/types.h"

/* A run of up to 16 elements of a block, from element e, which is a multiple of the run's length. It is a
 * macro so that one decoder serves the host and every width of vector. Three arguments set the width:
 *
 *   half_at(address)    an f16 as a float, alone or in every lane
 *   bytes_at(address)   a run of signed bytes as ints
 *   to_floats(ints)     those as floats
 */
/* clang-format off */
#define DEQUANTISE(type, block, e, half_at, bytes_at, to_floats)                                             \
    ((type) == TYPE_Q8_0 ? half_at(block) * to_floats(bytes_at((block) + 2 + (e))) :                         \
     (type) == TYPE_Q4_0 ? half_at(block) * to_floats(NIBBLES(bytes_at, (block) + 2, e) - 8) :               \
     NAN)
/* clang-format on */
#define NIBBLES(bytes_at, codes, e) (bytes_at((codes) + (e) % 16) >> (int)((e) / 16 * 4) & 15)

INLINE int load_signed_byte(GLOBAL const unsigned char *address) {
    return (signed char)*address;
}

INLINE float magnitude(float x) {
    return x < 0 ? -x : x;
}

/* The first of 32 values with the largest magnitude. */
INLINE float extreme_of(const float *values) {
    float extreme = 0;
    for (int e = 0; e < 32; e++)
        extreme = magnitude(values[e]) > magnitude(extreme) ? values[e] : extreme;
    return extreme;
}

/* Every step of an encoder rounds as ggml's reference does, so this product must not be fused with a sum. */
INLINE float in_units_of(float scale, float value) {
#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#endif
    const float product = value * (scale != 0 ? 1 / scale : 0);
    return magnitude(product) < 128 ? product : 0; /* a NaN or an infinity has no code */
}

INLINE void quantise_q8_0(const float *values, GLOBAL unsigned char *block) {
    const float scale = magnitude(extreme_of(values)) / 127;
    for (int e = 0; e < 32; e++) {
        const float scaled = in_units_of(scale, values[e]);
        const int whole = (int)scaled; /* ties go away from zero */
        block[2 + e] = (unsigned char)(whole + (int)(2 * (scaled - (float)whole)));
    }
    store_half(block, scale);
}

INLINE void quantise_q4_0(const float *values, GLOBAL unsigned char *block) {
    const float scale = extreme_of(values) * -0.125F;
    for (int e = 0; e < 32; e++) {
        const int code = clamp_to((int)(in_units_of(scale, values[e]) + 8.5F), 15);
        block[2 + e % 16] = (unsigned char)(e < 16 ? code : block[2 + e % 16] | code << 4);
    }
    store_half(block, scale);
}

INLINE void quantise_block(int type, const float *values, GLOBAL unsigned char *block) {
    if (type == TYPE_Q8_0)
        quantise_q8_0(values, block);
    else if (type == TYPE_Q4_0)
        quantise_q4_0(values, block);
}

#endif
