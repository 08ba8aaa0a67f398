/* bf16 is the upper half of a float32. These work on the bits, and are macros so that they take vectors. */
#ifndef CLATTN_SHARED_BFLOAT_H
#define CLATTN_SHARED_BFLOAT_H

#define widen_bf16(bits) ((bits) << 16)

/* To nearest, ties to even. Rounding would carry a NaN's low bits into its exponent, so it is cut instead. */
#define round_to_bf16(bits)                                                                                  \
    ((((bits)&0x7fffffffU) > 0x7f800000U ? (bits) | 0x00400000U : (bits) + 0x7fffU + ((bits) >> 16 & 1U)) >> \
     16)

#endif
