/* Intel's DPAS, in subgroups of 8 or 16. Layouts: the specification of
 * cl_intel_subgroup_matrix_multiply_accumulate, with M = 8. Each row of A is spread over the lanes. */
#ifndef CLATTN_GPU_MMA_DPAS_H
#define CLATTN_GPU_MMA_DPAS_H

#include "cl/gpu/mma/fragments.h"

#define A_PER_ROW (16 / UNIT_LANES)
#define A_WORDS (4 * A_PER_ROW)
#define B_WORDS 8
#define C_FLOATS 8
#define VALUES_PAIRED 1
#define VALUES_TRANSPOSED 1

INLINE int2 a_place(int lane, int e) {
    return (int2)(e / A_PER_ROW, lane * A_PER_ROW + e % A_PER_ROW);
}

INLINE int2 b_place(int lane, int e) {
    return (int2)(lane, e);
}

INLINE int2 c_place(int lane, int e) {
    return (int2)(e, lane);
}

#ifndef EMULATED

#if COMPUTE_TYPE == TYPE_F16
#define DPAS intel_sub_group_f16_f16_matrix_mad_k16
#else
#define DPAS intel_sub_group_bf16_bf16_matrix_mad_k16
#endif

/* Some releases of the compiler have these functions and do not declare them. */
#if UNIT_LANES == 8
__attribute__((overloadable)) float8 DPAS(int8 a, int8 b, float8 c);
__attribute__((overloadable)) uint8 intel_sub_group_block_read8(const local uint *from);
#define A_OPERAND(words) as_int8(vload8(0, words))
#else
__attribute__((overloadable)) float8 DPAS(short8 a, int8 b, float8 c);
__attribute__((overloadable)) ushort8 intel_sub_group_block_read_us8(const local ushort *from);
#define A_OPERAND(words) as_short8(vload4(0, words))
#endif

INLINE void instruction(float *c, const uint *a, const uint *b, emulation_scratch scratch) {
    *(float8 *)c = DPAS(A_OPERAND(a), as_int8(vload8(0, b)), *(float8 *)c);
}

#endif

/* Reads 16 contiguous rows of 16 as two A operands. A block read deals consecutive items to the lanes in
 * turn. */
INLINE void read_block(uint *words, local const ushort *block) {
#if defined(EMULATED)
    EACH(n, 2 * A_WORDS) {
        local const ushort *item = block + n * 2 * UNIT_LANES + lane_id() * A_PER_ROW;
        words[n] = upsample(item[UNIT_LANES == 8 ? 1 : UNIT_LANES], item[0]);
    }
#elif UNIT_LANES == 8
    EACH(n, 2)
        vstore8(intel_sub_group_block_read8((local const uint *)(block + 128 * n)), n, words);
#else
    EACH(n, 2)
        vstore4(as_uint4(intel_sub_group_block_read_us8(block + 128 * n)), n, words);
#endif
}

#endif
