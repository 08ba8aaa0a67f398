/* Any unit's instruction in plain OpenCL C, from its documented layout: a_place gives an element's (row,
 * depth) in A, b_place its (column, depth) in B, and c_place its (row, column) in the result. The lanes
 * assemble both matrices in local memory. Every work-item of the group must take part. */
#ifndef CLATTN_GPU_MMA_EMULATED_H
#define CLATTN_GPU_MMA_EMULATED_H

#include "cl/gpu/mma/instruction.h"

#ifdef EMULATED

#ifndef OPERAND_COPIES
#define OPERAND_COPIES 1
#endif

BRANCHING float16 load_depth(local const ushort *matrix, int index) {
    if (COMPUTE_TYPE == TYPE_F16)
        return vload_half16(index, (local const half *)matrix);
    return as_float16(widen_bf16(convert_uint16(vload16(index, matrix))));
}

INLINE void put_element(local ushort *matrix, int2 place, const uint *words, int e) {
    matrix[16 * place.x + place.y] = (ushort)(words[e / 2] >> e % 2 * 16);
}

INLINE void instruction(float *c, const uint *a, const uint *b, emulation_scratch scratch) {
    const int lanes = UNIT_LANES / OPERAND_COPIES;
    local ushort *a_matrix = (local ushort *)(scratch + item_id() / lanes * lanes * (A_WORDS + B_WORDS));
    local ushort *b_matrix = a_matrix + 2 * lanes * A_WORDS;
    group_barrier();
    _Pragma("unroll") for (int e = 0; e < 2 * A_WORDS; e++)
        put_element(a_matrix, a_place(lane_id(), e), a, e);
    _Pragma("unroll") for (int e = 0; e < 2 * B_WORDS; e++)
        put_element(b_matrix, b_place(lane_id(), e), b, e);
    group_barrier();
    EACH(e, C_FLOATS) {
        const int2 place = c_place(lane_id(), e);
        const float16 terms = load_depth(a_matrix, place.x) * load_depth(b_matrix, place.y);
        float each[16];
        vstore16(terms, 0, each);
        const float4 fours = (vload4(0, each) + vload4(1, each)) + (vload4(2, each) + vload4(3, each));
        c[e] += (fours.x + fours.y) + (fours.z + fours.w);
    }
}

#endif
#endif
