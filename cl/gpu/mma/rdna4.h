/* AMD's WMMA on RDNA 4, in waves of 32. Layouts: AMD Matrix Instruction Calculator, for
 * v_wmma_f32_16x16x16_f16 on gfx12. */
#ifndef CLATTN_GPU_MMA_RDNA4_H
#define CLATTN_GPU_MMA_RDNA4_H

#include "cl/gpu/mma/fragments.h"

#define A_WORDS 4
#define B_WORDS 4
#define C_FLOATS 8
#define VALUES_PAIRED 1
#define VALUES_TRANSPOSED 1

INLINE int2 a_place(int lane, int e) {
    return (int2)(lane % 16, e / 4 * 8 + lane / 16 * 4 + e % 4);
}

INLINE int2 b_place(int lane, int e) {
    return a_place(lane, e);
}

INLINE int2 c_place(int lane, int e) {
    return (int2)(lane / 16 * 8 + e, lane % 16);
}

#ifndef EMULATED
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

INLINE void instruction(float *c, const uint *a, const uint *b, emulation_scratch scratch) {
#if COMPUTE_TYPE == TYPE_F16
    vstore8(__builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(as_half8(vload4(0, a)), as_half8(vload4(0, b)),
                                                             vload8(0, c)),
            0, c);
#else
    vstore8(__builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(as_short8(vload4(0, a)),
                                                              as_short8(vload4(0, b)), vload8(0, c)),
            0, c);
#endif
}
#endif

#endif
