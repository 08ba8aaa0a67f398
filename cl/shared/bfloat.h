/* bf16 is the upper half of a float32. These work on the bits. */
#ifndef CLATTN_SHARED_BFLOAT_H
#define CLATTN_SHARED_BFLOAT_H

#include "cl/shared/dialect.h"

/* A macro, so that it also takes vectors. */
#define widen_bf16(bits) ((bits) << 16)

/* To nearest, ties to even. Rounding would carry a NaN's low bits into its exponent, so it is cut instead. */
INLINE u32 round_to_bf16(u32 bits) {
    const bool is_nan = (bits & 0x7fffffffU) > 0x7f800000U;
    return (is_nan ? bits | 0x00400000U : bits + 0x7fffU + (bits >> 16 & 1)) >> 16;
}

#endif
