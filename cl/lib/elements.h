/* How elements are loaded and stored. `type` is always a constant, so each call folds to one case. Rows need
 * only their element's alignment. */
#include "cl/lib/work.h"
#include "cl/shared/bfloat.h"

INLINE float load_element(int type, global const uchar *row, int d) {
    if (type == TYPE_F16)
        return vload_half(d, (global const half *)row);
    if (type == TYPE_BF16)
        return as_float(widen_bf16((uint)((global const ushort *)row)[d]));
    return ((global const float *)row)[d];
}

INLINE void store_element(int type, global uchar *row, int d, float value) {
    if (type == TYPE_F16)
        vstore_half_rte(value, d, (global half *)row);
    else if (type == TYPE_BF16)
        ((global ushort *)row)[d] = round_to_bf16(as_uint(value));
    else
        ((global float *)row)[d] = value;
}

/* Defines load_padded<n>: elements [d, d + n) of a row of `dim`, with zeros past its end. n divides d. */
#define DEFINE_LOAD_PADDED(n)                                                                                \
    INLINE float##n load_padded##n(int type, global const uchar *row, int d, int dim) {                      \
        if (dim % n ? d + n > dim : d >= dim) {                                                              \
            float tail[n];                                                                                   \
            UNROLL                                                                                           \
            for (int e = 0; e < n; e++) {                                                                    \
                tail[e] = e < dim % n && d < dim ? load_element(type, row, d + e) : 0;                       \
            }                                                                                                \
            return vload##n(0, tail);                                                                        \
        }                                                                                                    \
        if (type == TYPE_F16)                                                                                \
            return vload_half##n(0, (global const half *)row + d);                                           \
        if (type == TYPE_BF16)                                                                               \
            return as_float##n(widen_bf16(convert_uint##n(vload##n(0, (global const ushort *)row + d))));    \
        return vload##n(0, (global const float *)row + d);                                                   \
    }

DEFINE_LOAD_PADDED(4)
DEFINE_LOAD_PADDED(8)

/* Stores elements [d, d + 8) of a row of `dim`, but for those past its end. */
INLINE void store_clipped8(int type, global uchar *row, int d, int dim, float8 values) {
    if (d + 8 > dim) {
        float each[8];
        vstore8(values, 0, each);
        EACH(e, dim % 8)
            store_element(type, row, d + e, each[e]);
    } else if (type == TYPE_F32) {
        vstore8(values, 0, (global float *)row + d);
    } else {
        /* By way of a register: PoCL's vstore_half8 needs more alignment than the standard grants it. */
        ushort8 bits = convert_ushort8(round_to_bf16(as_uint8(values)));
        if (type == TYPE_F16)
            vstore_half8_rte(values, 0, (half *)&bits);
        vstore8(bits, 0, (global ushort *)row + d);
    }
}

#define ELEMENT_BYTES(type) ((type) == TYPE_F32 ? 4 : 2)

/* Elements [d, d + 4) in one instruction, from a row that is aligned to four of them. */
INLINE float4 load_aligned4(int type, global const uchar *row, int d) {
    if (type == TYPE_F32)
        return *(global const float4 *)(row + 4 * d);
    const ushort4 bits = *(global const ushort4 *)(row + 2 * d);
    return type == TYPE_F16 ? vload_half4(0, (const half *)&bits)
                            : as_float4(widen_bf16(convert_uint4(bits)));
}

/* Two elements of a 16-bit type in one word, the first in its low half. */
INLINE uint pack_pair(int type, float first, float second) {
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
        pair = round_to_bf16(as_uint(first)) | round_to_bf16(as_uint(second)) << 16;
    }
#endif
    return pair;
}
