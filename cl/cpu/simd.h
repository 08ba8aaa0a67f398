/* CPU vectors that lie along a row: how to load and store them, and to combine their lanes. */
#ifndef CLATTN_CPU_SIMD_H
#define CLATTN_CPU_SIMD_H

#define FOR_CPU
#include "cl/common/elements.h"
#include "cl/common/vector.h"

/* Exchanges the lanes whose numbers differ in `bit`. PoCL's shuffle would go through memory. */
INLINE floatv swapped(floatv v, int bit) {
#if LANES == 16
    return bit == 1   ? v.s1032547698badcfe
           : bit == 2 ? v.s23016745ab89efcd
           : bit == 4 ? v.s45670123cdef89ab
                      : v.s89abcdef01234567;
#elif LANES == 8
    return bit == 1 ? v.s10325476 : bit == 2 ? v.s23016745 : v.s45670123;
#else
    return bit == 1 ? v.s1032 : v.s2301;
#endif
}

#if LANES == 16
#define LANE_NUMBERS (int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
#elif LANES == 8
#define LANE_NUMBERS (int8)(0, 1, 2, 3, 4, 5, 6, 7)
#else
#define LANE_NUMBERS (int4)(0, 1, 2, 3)
#endif

/* The largest lane, in all of them. */
INLINE floatv largest(floatv v) {
    UNROLL
    for (int bit = 1; bit < LANES; bit *= 2)
        v = larger(v, swapped(v, bit));
    return v;
}

INLINE float sum_of_lanes(floatv v) {
    UNROLL
    for (int bit = 1; bit < LANES; bit *= 2)
        v += swapped(v, bit);
    return v.s0;
}

/* Has a value computed by here, and hides from LLVM where it comes from. */
INLINE floatv opaque(floatv v) {
#if defined(TARGET_POCL) && defined(__AVX2__) && LANES == 8
    __asm__ volatile("" : "+x"(v));
#endif
    return v;
}

/* Reduces `count` vectors to one, overwriting them. Reducing LANES vectors from bit 1 leaves the sum of
 * vector n in lane n. It may go in stages: reduce runs of 4 from bit 1, and then their results from bit 4. */
INLINE floatv reduce_vectors(floatv *vectors, int count, int bit) {
    EACH(level, 4) {
        const intv odd = (LANE_NUMBERS & bit << level) != 0;
        EACH_BELOW(n, count >> (level + 1), LANES / 2) {
            const floatv a = vectors[2 * n], b = vectors[2 * n + 1];
            /* Horizontal additions, which LLVM would make of this, are slower. */
            vectors[n] = (odd ? b : a) + opaque(swapped(odd ? a : b, bit << level));
        }
    }
    return vectors[0];
}

/* Lane e of vector n changes places with lane n of vector e. */
INLINE void transpose(floatv x[LANES]) {
    UNROLL
    for (int bit = 1; bit < LANES; bit *= 2) {
        const intv odd = (LANE_NUMBERS & bit) != 0;
        EACH(n, LANES) {
            if (n & bit)
                continue;
            const floatv a = x[n], b = x[n + bit];
            x[n] = odd ? swapped(b, bit) : a;
            x[n + bit] = odd ? b : swapped(a, bit);
        }
    }
}

#define LANES_AT(element, address) LOOSE(VECTOR_OF(element), address)
#define VECTORS_OF(tensor) DIVIDE_UP(DIM_OF(tensor), LANES)

INLINE floatv widen_halves(VECTOR_OF(ushort) bits) {
#if LANES == 16 && defined(__AVX512F__)
    return __builtin_ia32_vcvtph2ps512_mask(as_short16(bits), (floatv)0, -1, 4); /* PoCL takes two steps */
#else
    return VECTOR_OF(vload_half)(0, (const half *)&bits);
#endif
}

INLINE floatv broadcast_half(global const uchar *address) {
    return widen_halves(*(global const ushort *)address);
}

INLINE intv load_signed_bytes(global const uchar *address) {
    return VECTOR_OF(convert_int)(LANES_AT(char, address));
}

/* From an even address. */
INLINE intv load_lane_bits(global const uchar *address, uint e) {
    return (intv)(((global const ushort *)address)[e / 16] >> e % 16) >> LANE_NUMBERS & 1;
}

/* Vector n of a row of `dim`, with zeros past its end. */
INLINE floatv load_vector(int type, global const uchar *row, size_t n, int dim) {
    if (dim % LANES && n == dim / LANES) {
        /* With four lanes this starts between eights, but then always goes element by element. */
        float each[ROUND_UP(LANES, 8)];
        EACH(part, DIVIDE_UP(LANES, 8))
            vstore8(load_padded8(type, row, dim / LANES * LANES + 8 * part, dim), part, each);
        return VECTOR_OF(vload)(0, each);
    }
    if (IN_BLOCKS(type))
        return DEQUANTISE(type, row + ROW_BYTES(type, n * LANES), (uint)(n * LANES % BLOCK_ELEMENTS(type)),
                          broadcast_half, load_signed_bytes, load_lane_bits, VECTOR_OF(convert_float));
    if (type == TYPE_F8_E4M3) {
        const VECTOR_OF(ushort) codes = VECTOR_OF(convert_ushort)(LANES_AT(uchar, row + n * LANES));
        return widen_halves(F16_OF_F8(codes, (VECTOR_OF(ushort))1)) * F8_PER_F16;
    }
    if (type == TYPE_F32)
        return LANES_AT(float, row + n * LANES * 4);
    const VECTOR_OF(ushort) bits = LANES_AT(ushort, row + n * LANES * 2);
    return type == TYPE_F16 ? widen_halves(bits)
                            : VECTOR_OF(as_float)(widen_bf16(VECTOR_OF(convert_uint)(bits)));
}

/* The reverse, for a type that is not quantised. */
INLINE void store_vector(int type, global uchar *row, size_t n, int dim, floatv values) {
    if (dim % LANES && n == dim / LANES) {
        const int first = dim / LANES * LANES, eights = dim % LANES / 8 * 8;
        float each[LANES];
        VECTOR_OF(vstore)(values, 0, each);
        if (LANES > 8 && eights)
            store_clipped8(type, row, first, dim, vload8(0, each));
        for (int e = eights; e < dim % LANES; e++)
            store_element(type, row, first + e, each[e]);
    } else if (type == TYPE_F32) {
        LANES_AT(float, row + n * LANES * 4) = values;
    } else {
        VECTOR_OF(ushort) bits = VECTOR_OF(convert_ushort)(round_to_bf16(VECTOR_OF(as_uint)(values)));
        if (type == TYPE_F16)
            PASTE(VECTOR_OF(vstore_half), _rte)(values, 0, (half *)&bits);
        LANES_AT(ushort, row + n * LANES * 2) = bits;
    }
}

#endif
