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

#define TWICE(bits) ((bits)*0x10001U)

/* A `probe` starts as 0, and stays so over finite elements. Any bf16 that is not finite is not as an f16
 * either. The reverse fails only from 2^121, so a probe may raise a false alarm. */
INLINE uint probe_chunk(uint probe, uint4 chunk) {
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

/* Blocks are aligned to two bytes, so each word has two codes. All zeros stand for a chunk of zeros. */
typedef struct fetched_chunk {
    uint4 words;
    uint scale;
} fetched_chunk;

/* A block that is an f16 scale and then codes, of which a chunk takes eight bytes. */
#define IS_SCALED_CODES(type) ((type) == TYPE_Q8_0 || (type) == TYPE_Q4_0)

INLINE bool can_fetch_chunks(const work *w, int tensor) {
    return IS_SCALED_CODES(TYPE_OF(tensor)) ||
           (ROW_BYTES(TYPE_OF(tensor), 8) == 16 && takes_wide_loads(w, tensor, 8));
}

/* `block` is where the block that holds column d starts. */
INLINE fetched_chunk fetch_chunk(int type, global const uchar *block, uint d) {
    fetched_chunk f = {0, 0};
    if (IS_QUANTISED(type)) {
        global const ushort *halves = (global const ushort *)block;
        f.words = convert_uint4(vload4(0, halves + 1 + d % (BLOCK_BYTES(type) - 2) / 2));
        f.scale = halves[0];
    } else {
        f.words = *(global const uint4 *)block;
    }
    return f;
}

/* An f16 from 1024 to 2047 is 0x6400 plus its excess, so two codes become f16 without a conversion. Their
 * product with the scale is rounded once, as it is by way of a float. */
INLINE uint dequantise_pair(int type, uint codes, uint d, uint scale) {
    const uint spread = codes | codes << 8;
    const uint raised = type == TYPE_Q8_0 ? (spread & TWICE(0xff)) ^ TWICE(0x6480)
                                          : (spread >> (d & 16) / 4 & TWICE(0xf)) | TWICE(0x6400);
    const uint one = TWICE(0x3c00), minus_zero = TWICE(0x8000);
    const uint minus_raised_zero = type == TYPE_Q8_0 ? TWICE(0xe480) : TWICE(0xe408);
    return fma_pairs(fma_pairs(raised, one, minus_raised_zero), TWICE(scale), minus_zero);
}

BRANCHING uint4 convert_chunk(int type, fetched_chunk f, uint d) {
    if (!IS_QUANTISED(type))
        return type == COMPUTE_TYPE ? f.words : round_chunk(widen8(type, as_ushort8(f.words)));
    if (COMPUTE_TYPE == TYPE_F16)
        return (uint4)(dequantise_pair(type, f.words.x, d, f.scale),
                       dequantise_pair(type, f.words.y, d, f.scale),
                       dequantise_pair(type, f.words.z, d, f.scale),
                       dequantise_pair(type, f.words.w, d, f.scale));
    const ushort scale = f.scale;
#define FETCHED_SCALE(address) vload_half(0, (const half *)&scale)
#define FETCHED_CODES(address) convert_int8(as_char8(convert_ushort4(f.words)))
    return round_chunk(
        DEQUANTISE(type, 0, d % BLOCK_ELEMENTS(type), FETCHED_SCALE, FETCHED_CODES, convert_float8));
}

#endif
