/* How elements are loaded and stored. `type` is always a constant, so each call folds to one case. Rows need
 * only their element's alignment. */
#ifndef CLATTN_COMMON_ELEMENTS_H
#define CLATTN_COMMON_ELEMENTS_H

#include "cl/common/addressing.h"
#include "cl/shared/bfloat.h"
#include "cl/shared/blocks.h"
#include "cl/shared/f8.h"

/* Only K and V have these types. The first term lets a front end drop their decoders, over which Rusticl
 * would spend minutes after inlining them everywhere. */
#define HOLDS_BLOCKS(type) ((IN_BLOCKS(K_TYPE) || IN_BLOCKS(V_TYPE)) && IN_BLOCKS(type))
#define HOLDS_F8(type) ((K_TYPE == TYPE_F8_E4M3 || V_TYPE == TYPE_F8_E4M3) && (type) == TYPE_F8_E4M3)

#define BYTES_OF(tensor) ROW_BYTES(TYPE_OF(tensor), DIM_OF(tensor))
#define LINE_BYTES 64

INLINE void prefetch_line(global const uchar *address) {
    PREFETCH_INTO(1, address);
}

INLINE global const uchar *block_of(int type, global const uchar *row, uint d) {
    return row + ROW_BYTES(type, d);
}

BRANCHING float4 widen_f8x4(uint codes) {
    const uint2 pairs = (uint2)(codes, codes >> 8) & 0xff00ff, halves = F16_OF_F8(pairs, 0x10001U);
    return vload_half4(0, (const half *)&halves).xzyw * F8_PER_F16;
}

INLINE float load_element(int type, global const uchar *row, int d) {
    if (HOLDS_BLOCKS(type))
        return DEQUANTISE(type, block_of(type, row, d), (uint)d % BLOCK_ELEMENTS(type), scale_of,
                          load_signed_byte, load_bit, (float));
    if (HOLDS_F8(type))
        return widen_f8x4(row[d]).x;
    if (type == TYPE_F16)
        return vload_half(d, (global const half *)row);
    if (type == TYPE_BF16)
        return as_float(widen_bf16((uint)((global const ushort *)row)[d]));
    return ((global const float *)row)[d];
}

INLINE ushort to_bf16(float value) {
#if ON_DPAS && !defined(EMULATED)
    __attribute__((overloadable)) ushort intel_convert_bfloat16_as_ushort(float source);
    return intel_convert_bfloat16_as_ushort(value);
#else
    return round_to_bf16(as_uint(value));
#endif
}

BRANCHING void store_element(int type, global uchar *row, int d, float value) {
    if (type == TYPE_F16)
        vstore_half_rte(value, d, (global half *)row);
    else if (type == TYPE_BF16)
        ((global ushort *)row)[d] = to_bf16(value);
    else if (HOLDS_F8(type))
        row[d] = round_to_f8(value);
    else
        ((global float *)row)[d] = value;
}

/* Elements [d, d + 4) of a row of `dim`, one by one, with zeros past its end. */
BRANCHING float4 load_padded4(int type, global const uchar *row, int d, int dim) {
#define OR_ZERO(e) (d + (dim % 4 ? e : 0) < dim ? load_element(type, row, d + e) : 0)
    return (float4)(OR_ZERO(0), OR_ZERO(1), OR_ZERO(2), OR_ZERO(3));
}

/* Both from an even address. */
INLINE int8 load_signed_bytes8(global const uchar *address) {
    return convert_int8(as_char8(vload4(0, (global const ushort *)address)));
}

INLINE int4 load_signed_bytes4(global const uchar *address) {
    return convert_int4(as_char4(vload2(0, (global const ushort *)address)));
}

INLINE int8 spread_bits8(int bits) {
    return (int8)(bits) >> (int8)(0, 1, 2, 3, 4, 5, 6, 7) & 1;
}

#define LOAD_BITS8(address, e) spread_bits8(bits_from(address, e))
#define LOAD_BITS4(address, e) LOAD_BITS8(address, e).lo

/* Elements [d, d + 4) of a row of blocks, from a multiple of four. */
BRANCHING float4 load_from_block4(int type, global const uchar *row, int d) {
    return DEQUANTISE(type, block_of(type, row, d), (uint)d % BLOCK_ELEMENTS(type), scale_of,
                      load_signed_bytes4, LOAD_BITS4, convert_float4);
}

/* The same for sixteen, from a multiple of sixteen, with one load of the block's scale. */
INLINE float16 load_from_block16(int type, global const uchar *row, int d) {
    global const uchar *block = block_of(type, row, d);
    const float scale = scale_of(block), minimum = HAS_MINIMUM(type) ? scale_of(block + MINIMUM_AT) : 0;
#define LOADED_HALF(address) ((address) == block ? scale : minimum)
    float each[16];
    EACH(n, 2)
        vstore8(DEQUANTISE(type, block, (uint)d % BLOCK_ELEMENTS(type) + 8 * n, LOADED_HALF,
                           load_signed_bytes8, LOAD_BITS8, convert_float8),
                n, each);
    return vload16(0, each);
}

/* As load_padded4 for eight, from a multiple of eight, as a vector where it can. */
BRANCHING float8 load_padded8(int type, global const uchar *row, int d, int dim) {
    if (HOLDS_F8(type) || (dim % 8 ? d + 8 > dim : d >= dim))
        return join_fours(load_padded4(type, row, d, dim), load_padded4(type, row, d + 4, dim));
    if (HOLDS_BLOCKS(type))
        return DEQUANTISE(type, block_of(type, row, d), (uint)d % BLOCK_ELEMENTS(type), scale_of,
                          load_signed_bytes8, LOAD_BITS8, convert_float8);
    if (type == TYPE_F16)
        return vload_half8(0, (global const half *)row + d);
    if (type == TYPE_BF16)
        return as_float8(widen_bf16(convert_uint8(vload8(0, (global const ushort *)row + d))));
    return LOAD_FLOATS8((global const float *)row + d);
}

/* Stores elements [d, d + 8) of a row of `dim`, from a multiple of eight, but for those past its end. */
INLINE void store_clipped8(int type, global uchar *row, int d, int dim, float8 values) {
    if (d + 8 > dim) {
        float each[8];
        vstore8(values, 0, each);
        EACH(e, dim % 8)
            store_element(type, row, d + e, each[e]);
    } else if (type == TYPE_F32) {
        STORE_FLOATS8(values, (global float *)row + d);
    } else {
        /* By way of a register: PoCL's vstore_half8 needs more alignment than the standard grants it. */
        ushort8 bits = convert_ushort8(round_to_bf16(as_uint8(values)));
        if (type == TYPE_F16)
            vstore_half8_rte(values, 0, (half *)&bits);
        vstore8(bits, 0, (global ushort *)row + d);
    }
}

/* The same for a large output that is not read again soon. A CPU then need not fetch the old contents first.
 */
INLINE void store_streaming8(int tensor, global uchar *row, int d, float8 values) {
#ifdef __x86_64__
    if (TYPE_OF(tensor) == TYPE_F32 && DIM_OF(tensor) % 16 == 0 && (size_t)row % 64 == 0) {
        __builtin_nontemporal_store(values, (global float8 *)row + d / 8);
        return;
    }
#endif
    store_clipped8(TYPE_OF(tensor), row, d, DIM_OF(tensor), values);
}

/* Whether a GPU may load `count` elements of the tensor at a time, in instructions of up to 16 bytes. */
BRANCHING bool takes_wide_loads(const work *w, int tensor, int count) {
    const int type = TYPE_OF(tensor);
    return !IN_BLOCKS(type) && DIM_OF(tensor) % count == 0 &&
           rows_aligned(w, tensor, min(16, ROW_BYTES(type, count)));
}

/* Elements [d, d + 8) of a 16-bit row as they are, with zeros past its end. d is inside it. */
BRANCHING ushort8 load_bits8(global const uchar *row, int d, int dim, bool aligned) {
    global const ushort *first = (global const ushort *)row + d;
    if (aligned)
        return as_ushort8(*(global const uint4 *)first);
    ushort8 bits = 0;
    EACH(e, 8) {
        bits = bits.s12345677;
        bits.s7 = dim % 8 == 0 || d + e < dim ? first[e] : 0;
    }
    return bits;
}

BRANCHING float8 widen8(int type, ushort8 bits) {
    return type == TYPE_F16 ? vload_half8(0, (const half *)&bits)
                            : as_float8(widen_bf16(convert_uint8(bits)));
}

BRANCHING float4 load_aligned4(int type, global const uchar *row, int d) {
    if (type == TYPE_F32)
        return *(global const float4 *)(row + 4 * d);
    if (HOLDS_F8(type))
        return widen_f8x4(*(global const uint *)(row + d));
    const uint2 pairs = *(global const uint2 *)(row + 2 * d);
    if (type == TYPE_F16)
        return vload_half4(0, (const half *)&pairs);
    return as_float4(
        (uint4)(widen_bf16(pairs.x), pairs.x & 0xffff0000, widen_bf16(pairs.y), pairs.y & 0xffff0000));
}

BRANCHING float8 load_aligned8(int type, global const uchar *row, int d) {
    if (type == TYPE_F32)
        return join_fours(load_aligned4(type, row, d), load_aligned4(type, row, d + 4));
    if (HOLDS_F8(type)) {
        const uint2 codes = *(global const uint2 *)(row + d);
        return join_fours(widen_f8x4(codes.x), widen_f8x4(codes.y));
    }
    return widen8(type, load_bits8(row, d, 8, true));
}

/* Elements [d, d + 8) of a tensor's row. `aligned` is from takes_wide_loads. */
INLINE float8 load_float8(int tensor, global const uchar *row, int d, bool aligned) {
    return aligned ? load_aligned8(TYPE_OF(tensor), row, d)
                   : load_padded8(TYPE_OF(tensor), row, d, DIM_OF(tensor));
}

/* Two elements of a 16-bit type in one word, the first in its low half. */
BRANCHING uint pack_pair(int type, float first, float second) {
    uint pair;
#if defined(UNIT_NVIDIA) && !defined(EMULATED)
    if (type == TYPE_F16)
        __asm__("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
    else
        __asm__("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
#else
    if (type == TYPE_F16) {
        ushort2 halves;
        vstore_half2_rte((float2)(first, second), 0, (half *)&halves);
        pair = as_uint(halves);
    } else {
        pair = as_uint((ushort2)(to_bf16(first), to_bf16(second)));
    }
#endif
    return pair;
}

/* Elements d and d + 1 in one instruction, which needs them aligned as one. */
INLINE void store_pair(int type, global uchar *row, int d, float first, float second) {
    if (type == TYPE_F32)
        *(global float2 *)(row + 4 * d) = (float2)(first, second);
    else
        *(global uint *)(row + 2 * d) = pack_pair(type, first, second);
}

#endif
