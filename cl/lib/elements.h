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
        if (d + n > dim) {                                                                                   \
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

/* Defines store_clipped<n>: the same for storing, which drops what lies past the row's end. */
#define DEFINE_STORE_CLIPPED(n)                                                                              \
    INLINE void store_clipped##n(int type, global uchar *row, int d, int dim, float##n values) {             \
        if (d + n > dim || type == TYPE_BF16) {                                                              \
            float each[n];                                                                                   \
            vstore##n(values, 0, each);                                                                      \
            UNROLL                                                                                           \
            for (int e = 0; e < n; e++) {                                                                    \
                if (dim % n == 0 ? d < dim : d + e < dim)                                                    \
                    store_element(type, row, d + e, each[e]);                                                \
            }                                                                                                \
        } else if (type == TYPE_F16) {                                                                       \
            vstore_half##n##_rte(values, 0, (global half *)row + d);                                         \
        } else {                                                                                             \
            vstore##n(values, 0, (global float *)row + d);                                                   \
        }                                                                                                    \
    }

DEFINE_LOAD_PADDED(4)
DEFINE_LOAD_PADDED(8)
DEFINE_STORE_CLIPPED(4)
DEFINE_STORE_CLIPPED(8)
