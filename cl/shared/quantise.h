/* The encoders of the blocks in blocks.h. Every step rounds as ggml's reference does, so no product may be
 * fused with a sum: each is a statement of its own. */
#ifndef CLATTN_SHARED_QUANTISE_H
#define CLATTN_SHARED_QUANTISE_H

#include "cl/shared/blocks.h"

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

INLINE float rounded_product(float a, float b) {
#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#endif
    const float product = a * b;
    return product;
}

INLINE float in_units_of(float scale, float value) {
    const float units = rounded_product(value, scale != 0 ? 1 / scale : 0);
    return magnitude(units) < 128 ? units : 0; /* a NaN or an infinity has no code */
}

/* Codes must be stored in their order. */
INLINE void store_code(int type, GLOBAL unsigned char *block, int e, int code) {
    GLOBAL unsigned char *pair = block + CODES_AT(type) + e % 16, *bits = block + FIFTH_BITS_AT(type) + e / 8;
    *pair = (unsigned char)(e < 16 ? code & 15 : *pair | (code & 15) << 4);
    if (HAS_FIFTH_BITS(type))
        *bits = (unsigned char)((e % 8 ? *bits : 0) | code / 16 << e % 8);
}

INLINE void quantise_to_bytes(const float *values, GLOBAL unsigned char *block) {
    const float scale = magnitude(extreme_of(values)) / 127;
    for (int e = 0; e < 32; e++) {
        const float scaled = in_units_of(scale, values[e]);
        const int whole = (int)scaled; /* ties go away from zero */
        block[CODES_AT(TYPE_Q8_0) + e] = (unsigned char)(whole + (int)(2 * (scaled - (float)whole)));
    }
    store_half(block, scale);
}

INLINE void quantise_around_zero(int type, const float *values, GLOBAL unsigned char *block) {
    const int zero = ZERO_CODE(type);
    const float scale = extreme_of(values) * (-1.0F / (float)zero);
    for (int e = 0; e < 32; e++)
        store_code(type, block, e,
                   clamp_to((int)(in_units_of(scale, values[e]) + ((float)zero + 0.5F)), 2 * zero - 1));
    store_half(block, scale);
}

INLINE void quantise_from_minimum(int type, const float *values, GLOBAL unsigned char *block) {
    const int top = HAS_FIFTH_BITS(type) ? 31 : 15;
    float least = INFINITY, most = -INFINITY;
    for (int e = 0; e < 32; e++) {
        least = values[e] < least ? values[e] : least;
        most = values[e] > most ? values[e] : most;
    }
    const float scale = (most - least) / (float)top;
    for (int e = 0; e < 32; e++)
        /* NOLINTNEXTLINE(bugprone-incorrect-roundings): this is how ggml rounds */
        store_code(type, block, e, clamp_to((int)(in_units_of(scale, values[e] - least) + 0.5F), top));
    store_half(block, scale);
    store_half(block + MINIMUM_AT, least);
}

/* A tie goes to the higher level. */
INLINE int nearest_nonlinear_code(float units) {
    int code = 0;
    for (int above = 1; above < 16; above++)
        code += units - (float)NONLINEAR_LEVEL(above - 1) >= (float)NONLINEAR_LEVEL(above) - units;
    return code;
}

/* The extreme takes the lowest level. The scale is then fitted by least squares, in which each value weighs
 * as its square. */
INLINE void quantise_nonlinear(const float *values, GLOBAL unsigned char *block) {
    const float extreme = extreme_of(values), step = magnitude(extreme) < 1e-15F ? 0 : extreme / -127;
    float overlap = 0, norm = 0;
    for (int e = 0; e < 32; e++) {
        const int code = nearest_nonlinear_code(in_units_of(step, values[e]));
        const float level = (float)NONLINEAR_LEVEL(code), weighted = values[e] * values[e] * level;
        overlap += rounded_product(weighted, values[e]);
        norm += rounded_product(weighted, level);
        store_code(TYPE_IQ4_NL, block, e, code);
    }
    store_half(block, step == 0 || norm == 0 ? 0 : overlap / norm);
}

INLINE void quantise_block(int type, const float *values, GLOBAL unsigned char *block) {
    if (type == TYPE_Q8_0)
        quantise_to_bytes(values, block);
    else if (type == TYPE_IQ4_NL)
        quantise_nonlinear(values, block);
    else if (HAS_MINIMUM(type))
        quantise_from_minimum(type, values, block);
    else
        quantise_around_zero(type, values, block);
}

#endif
