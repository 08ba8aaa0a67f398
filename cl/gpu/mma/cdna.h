/* AMD's MFMA on CDNA 2 and later, in waves of 64. Layouts: AMD Matrix Instruction Calculator, for
 * v_mfma_f32_16x16x16f16. */
#ifndef CLATTN_GPU_MMA_CDNA_H
#define CLATTN_GPU_MMA_CDNA_H

#include "cl/gpu/mma/fragments.h"

#define A_WORDS 2
#define B_WORDS 2
#define C_FLOATS 4
#define VALUES_PAIRED 1
#define VALUES_TRANSPOSED 1

INLINE int2 a_place(int lane, int e) {
    return (int2)(lane % 16, lane / 16 * 4 + e);
}

INLINE int2 b_place(int lane, int e) {
    return a_place(lane, e);
}

INLINE int2 c_place(int lane, int e) {
    return (int2)(lane / 16 * 4 + e, lane % 16);
}

#ifndef EMULATED
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

INLINE void instruction(float *c, const uint *a, const uint *b, emulation_scratch scratch) {
#if COMPUTE_TYPE == TYPE_F16
    vstore4(__builtin_amdgcn_mfma_f32_16x16x16f16(as_half4(vload2(0, a)), as_half4(vload2(0, b)),
                                                  vload4(0, c), 0, 0, 0),
            0, c);
#else
    vstore4(__builtin_amdgcn_mfma_f32_16x16x16bf16_1k(as_short4(vload2(0, a)), as_short4(vload2(0, b)),
                                                      vload4(0, c), 0, 0, 0),
            0, c);
#endif
}
#endif

#endif
