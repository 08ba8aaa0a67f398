/* A chunk: eight elements of a row, in the type that the matrix unit multiplies in. One that must be
 * converted is fetched as it is stored and converted later, so that nothing waits for the load in between. */
#ifndef CLATTN_GPU_MMA_CHUNK_H
#define CLATTN_GPU_MMA_CHUNK_H

#include "cl/gpu/mma/instruction.h"

/* a * b + c on words of two f16. */
BRANCHING uint fma_pairs(uint a, uint b, uint c) {
    uint result;
#if defined(EMULATED)
#define PAIR_IN(word) vload_half2(0, (const half *)&(word))
    vstore_half2_rte(PAIR_IN(a) * PAIR_IN(b) + PAIR_IN(c), 0, (half *)&result);
#elif defined(UNIT_NVIDIA)
    __asm__("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c));
#else
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
    result = as_uint(fma(as_half2(a), as_half2(b), as_half2(c)));
#endif
    return result;
}

/* Bytes `first` and `first + 1`, one to each half of a word. Compilers do not find the one instruction. */
INLINE uint spread_bytes(uint word, uint first) {
#if defined(UNIT_NVIDIA) && !defined(EMULATED)
    __asm__("prmt.b32 %0, %0, 0, %1;" : "+r"(word) : "r"(0x4140 + first * 0x101));
    return word;
#elif defined(TARGET_AMD) && !defined(EMULATED)
    return __builtin_amdgcn_perm(0, word, 0x0c010c00 + first * 0x10001);
#else
    return as_uint(convert_ushort2(as_uchar4(word >> 8 * first).xy));
#endif
}

#define TWICE(bits) ((bits)*0x10001U)

/* A `probe` starts as 0, and stays so over finite elements. Any bf16 that is not finite is not as an f16
 * either. The reverse fails only from 2^121, so a probe may raise a false alarm. */
INLINE uint probe_chunk(uint probe, uint4 chunk) {
    if (ON_DPAS) { /* which has no arithmetic on pairs. Only a full exponent carries into the sign. */
        const uint4 changed = (chunk + TWICE(0x400)) ^ chunk;
        return (probe | changed.x | changed.y | changed.z | changed.w) & TWICE(0x8000);
    }
    return fma_pairs(chunk.w, 0, fma_pairs(chunk.z, 0, fma_pairs(chunk.y, 0, fma_pairs(chunk.x, 0, probe))));
}

INLINE bool is_finite_element(ushort bits) {
    const ushort exponent = COMPUTE_TYPE == TYPE_F16 ? 0x7c00 : 0x7f80;
    return (bits & exponent) != exponent;
}

INLINE uint4 round_chunk(float8 x) {
    return (uint4)(pack_pair(COMPUTE_TYPE, x.s0, x.s1), pack_pair(COMPUTE_TYPE, x.s2, x.s3),
                   pack_pair(COMPUTE_TYPE, x.s4, x.s5), pack_pair(COMPUTE_TYPE, x.s6, x.s7));
}

/* From a row of any type and alignment. */
BRANCHING uint4 load_chunk(const work *w, int tensor, global const uchar *row, int d) {
    const bool aligned = takes_wide_loads(w, tensor, 8);
    return TYPE_OF(tensor) == COMPUTE_TYPE ? as_uint4(load_bits8(row, d, DIM_OF(tensor), aligned))
                                           : round_chunk(load_float8(tensor, row, d, aligned));
}

/* AMD's and Intel's GPUs load four bytes at any address, and would have to wait in order to split them. */
#ifdef UNIT_NVIDIA
#define KEEPS_BYTES(type) false
#else
#define KEEPS_BYTES(type) ((type) == TYPE_Q8_0)
#endif

/* Each word has two codes, since blocks are aligned to two bytes. With KEEPS_BYTES, and in f8, all eight are
 * in the first two words. All zeros stand for a chunk of zeros. */
typedef struct fetched_chunk {
    uint4 words;
    uint scale; /* with any minimum in its upper half */
} fetched_chunk;

INLINE bool can_fetch_chunks(const work *w, int tensor) {
    return IN_BLOCKS(TYPE_OF(tensor)) || (TYPE_OF(tensor) != TYPE_F32 && takes_wide_loads(w, tensor, 8));
}

/* `block` is where the block that holds column d starts. Fifth bits wait above the first word's codes. */
INLINE uint4 fetch_codes(int type, global const uchar *block, uint d) {
    const uint code_bytes = BLOCK_BYTES(type) - CODES_AT(type);
    const ushort4 pairs = vload4(0, (global const ushort *)block + CODES_AT(type) / 2 + d % code_bytes / 2);
    if (KEEPS_BYTES(type))
        return (uint4)(as_uint2(pairs), 0, 0);
    uint4 words = convert_uint4(pairs);
    words.x |= HAS_FIFTH_BITS(type) ? bits_from(block + FIFTH_BITS_AT(type), d % 32 & ~7U) << 16 : 0;
    return words;
}

INLINE fetched_chunk fetch_chunk(int type, global const uchar *block, uint d) {
    fetched_chunk f = {0, 0};
    if (IN_BLOCKS(type)) {
        global const ushort *halves = (global const ushort *)block;
        f.words = fetch_codes(type, block, d);
        f.scale = halves[0] | (HAS_MINIMUM(type) ? (uint)halves[MINIMUM_AT / 2] << 16 : 0);
    } else if (type == TYPE_F8_E4M3) {
        f.words.xy = *(global const uint2 *)block;
    } else {
        f.words = *(global const uint4 *)block;
    }
    return f;
}

/* The chunk after `first`, whose column d is a multiple of 16. They share a scale. */
INLINE fetched_chunk fetch_next_chunk(int type, global const uchar *block, uint d, fetched_chunk first) {
    const fetched_chunk f = {fetch_codes(type, block, (d & ~15U) + 8), first.scale};
    return f;
}

/* An f16 from 1024 to 2047 is 0x6400 plus its excess, so two codes become f16 without a conversion. Their
 * product with the scale is rounded once, as it is by way of a float. `fifths` has their fifth bits lowest.
 */
INLINE uint dequantise_pair(int type, uint spread, uint fifths, uint d, uint scale) {
    const uint tops = HAS_FIFTH_BITS(type) ? (fifths & 3) * 0x80010 & TWICE(0x10) : 0;
    const uint raised = type == TYPE_Q8_0 ? spread ^ TWICE(0x6480)
                                          : (spread >> (d & 16) / 4 & TWICE(0xf)) | tops | TWICE(0x6400);
    const uint one = TWICE(0x3c00), minus_zero = TWICE(0x8000);
    const uint minus_raised_zero = TWICE(0xe400 + (type == TYPE_Q8_0 ? 128 : ZERO_CODE(type)));
    const uint levels = fma_pairs(raised, one, minus_raised_zero);
    return HAS_MINIMUM(type) ? fma_pairs(levels, TWICE(scale & 0xffff), TWICE(scale >> 16))
                             : fma_pairs(levels, TWICE(scale), minus_zero);
}

/* The same for eight codes of q8_0. Intel's GPUs take them one by one, as operands in place. */
BRANCHING uint4 dequantise_bytes(uint2 codes, uint scale) {
    if (COMPUTE_TYPE == TYPE_F16 && !ON_DPAS)
        return (uint4)(dequantise_pair(TYPE_Q8_0, spread_bytes(codes.x, 0), 0, 0, scale),
                       dequantise_pair(TYPE_Q8_0, spread_bytes(codes.x, 2), 0, 0, scale),
                       dequantise_pair(TYPE_Q8_0, spread_bytes(codes.y, 0), 0, 0, scale),
                       dequantise_pair(TYPE_Q8_0, spread_bytes(codes.y, 2), 0, 0, scale));
    const ushort8 raised = convert_ushort8(as_uchar8(codes)) ^ (ushort)0x6480;
#if COMPUTE_TYPE == TYPE_F16 && ON_DPAS && !defined(EMULATED)
    return as_uint4((as_half8(raised) - (half)(1024 + 128)) * as_half2(scale).x);
#else
    return round_chunk((widen8(TYPE_F16, raised) - (1024 + 128)) * vload_half(0, (const half *)&scale));
#endif
}

/* Two of a word's codes, as f16. */
INLINE uint widen_f8_pair(uint codes, uint first) {
    return fma_pairs(F16_OF_F8(spread_bytes(codes, first), TWICE(1)), TWICE(0x5c00) /* F8_PER_F16 */,
                     TWICE(0x8000));
}

INLINE uint4 convert_f8_chunk(uint2 codes) {
    if (COMPUTE_TYPE != TYPE_F16)
        return round_chunk(join_fours(widen_f8x4(codes.x), widen_f8x4(codes.y)));
    return (uint4)(widen_f8_pair(codes.x, 0), widen_f8_pair(codes.x, 2), widen_f8_pair(codes.y, 0),
                   widen_f8_pair(codes.y, 2));
}

BRANCHING uint4 convert_chunk(int type, fetched_chunk f, uint d) {
    if (type == TYPE_F8_E4M3)
        return convert_f8_chunk(f.words.xy);
    if (!IN_BLOCKS(type))
        return type == COMPUTE_TYPE ? f.words : round_chunk(widen8(type, as_ushort8(f.words)));
    if (KEEPS_BYTES(type))
        return dequantise_bytes(f.words.xy, f.scale);
    const uint fifths = f.words.x >> 16;
    if (COMPUTE_TYPE == TYPE_F16 && type != TYPE_IQ4_NL)
        return (uint4)(dequantise_pair(type, spread_bytes(f.words.x, 0), fifths, d, f.scale),
                       dequantise_pair(type, spread_bytes(f.words.y, 0), fifths >> 2, d, f.scale),
                       dequantise_pair(type, spread_bytes(f.words.z, 0), fifths >> 4, d, f.scale),
                       dequantise_pair(type, spread_bytes(f.words.w, 0), fifths >> 6, d, f.scale));
    const ushort scale = f.scale, minimum = f.scale >> 16;
#define FETCHED_HALF(offset) vload_half(0, (const half *)((offset) ? &minimum : &scale))
#define FETCHED_CODES(offset) convert_int8(as_char8(convert_ushort4(f.words)))
#define FETCHED_BITS(offset, e) spread_bits8(fifths)
    return round_chunk(DEQUANTISE(type, 0, d % BLOCK_ELEMENTS(type), FETCHED_HALF, FETCHED_CODES,
                                  FETCHED_BITS, convert_float8));
}

#endif
