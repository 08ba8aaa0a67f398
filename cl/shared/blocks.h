/* ggml's quantised blocks: an f16 scale, then 32 codes. In q8_0 a code is a signed byte. In q4_0 it is four
 * bits, less 8: the low halves of 16 bytes are the first 16 elements, and the high halves the rest. */
#ifndef CLATTN_SHARED_BLOCKS_H
#define CLATTN_SHARED_BLOCKS_H

#include "cl/shared/arguments.h"

#define BLOCK_ELEMENTS 32
#define IS_QUANTISED(type) ((type) >= TYPE_Q8_0)
#define BLOCK_BYTES(type) ((type) == TYPE_Q8_0 ? 34 : 18)

INLINE int code_at(int type, GLOBAL const unsigned char *codes, int e) {
    return type == TYPE_Q8_0 ? (signed char)codes[e] : (codes[e % 16] >> e / 16 * 4 & 15) - 8;
}

INLINE float magnitude(float x) {
    return x < 0 ? -x : x;
}

/* Writes a block's codes and returns its scale. Every step rounds as ggml's reference does, so none may be
 * fused with another. */
INLINE float quantise_block(int type, const float *values, GLOBAL unsigned char *codes) {
#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#endif
    float extreme = 0;
    for (int e = 0; e < BLOCK_ELEMENTS; e++)
        extreme = magnitude(values[e]) > magnitude(extreme) ? values[e] : extreme;
    const float scale = type == TYPE_Q8_0 ? magnitude(extreme) / 127 : extreme * -0.125F;
    const float inverse = scale != 0 ? 1 / scale : 0;
    for (int e = 0; e < BLOCK_ELEMENTS; e++) {
        const float product = values[e] * inverse;
        const float scaled = magnitude(product) < 128 ? product : 0; /* a NaN or an infinity has no code */
        if (type == TYPE_Q8_0) {
            const int whole = (int)scaled; /* ties go away from zero */
            codes[e] = (unsigned char)(whole + (int)(2 * (scaled - (float)whole)));
        } else {
            const int code = clamp_to((int)(scaled + 8.5F), 15);
            codes[e % 16] = (unsigned char)(e < 16 ? code : codes[e % 16] | code << 4);
        }
    }
    return scale;
}

#endif
