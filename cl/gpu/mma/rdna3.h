/* AMD's WMMA on RDNA 3, in waves of 32. Layouts: AMD Matrix Instruction Calculator, for
 * v_wmma_f32_16x16x16_f16 on gfx11. Each half of the wave holds its own copy of both operands. */
#ifndef CLATTN_GPU_MMA_RDNA3_H
#define CLATTN_GPU_MMA_RDNA3_H

#include "cl/gpu/mma/fragments.h"

#define A_WORDS 8
#define B_WORDS 8
#define C_FLOATS 8
#define OPERAND_COPIES 2
#define VALUES_PAIRED 0
#define VALUES_TRANSPOSED 1

INLINE int2 a_place(int lane, int e) {
    return (int2)(lane % 16, e);
}

INLINE int2 b_place(int lane, int e) {
    return a_place(lane, e);
}

INLINE int2 c_place(int lane, int e) {
    return (int2)(2 * e + lane / 16, lane % 16);
}

#ifndef EMULATED
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

INLINE void instruction(float *c, const uint *a, const uint *b, emulation_scratch scratch) {
#if COMPUTE_TYPE == TYPE_F16
    vstore8(__builtin_amdgcn_wmma_f32_16x16x16_f16_w32(as_half16(vload8(0, a)), as_half16(vload8(0, b)),
                                                       vload8(0, c)),
            0, c);
#else
    vstore8(__builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(as_short16(vload8(0, a)), as_short16(vload8(0, b)),
                                                        vload8(0, c)),
            0, c);
#endif
}
#endif

/* One half of the wave has the even keys' weights in four words and the other the odd keys'. Both need all.
 */
INLINE void share_weights(uint *words, emulation_scratch scratch) {
    EACH(n, 4) {
        const uint own = words[3 - n], other = swap_lanes(own, 16, scratch);
        const ushort2 even = as_ushort2(lane_id() < 16 ? own : other),
                      odd = as_ushort2(lane_id() < 16 ? other : own);
        words[6 - 2 * n] = upsample(odd.x, even.x);
        words[7 - 2 * n] = upsample(odd.y, even.y);
    }
}

#endif
