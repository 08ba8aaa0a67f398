/* f8_e4m3: a sign, four bits of exponent and three of fraction. It has no infinity, and all ones are NaN. */
#ifndef CLATTN_SHARED_F8_H
#define CLATTN_SHARED_F8_H

#include "cl/shared/dialect.h"

/* A code becomes the bits of an f16 that is 256 times too small, with no test for subnormals. The sum carries
 * into the exponent's top bit only from a NaN. A macro, for vectors; with `ones` as 0x10001 it takes a code
 * in each half of a word. */
#define F16_OF_F8(codes, ones) WITH_F8_NAN(((codes) + ((codes) & (ones) << 7)) << 7, ones)
#define WITH_F8_NAN(bits, ones) ((bits) | (((bits) + ((ones) << 7)) & (ones) << 14))
#define F8_PER_F16 256.0F

/* To nearest, ties to even. Whatever lies beyond 448 becomes that. */
INLINE u32 round_to_f8(float value) {
    const float_bits x = {value}, size = {value < 0 ? -value : value};
    /* The last place of 2^14 is a subnormal's. */
    const float_bits counted = {size.value + 0x1p14F};
    const u32 sign = x.bits >> 24 & 0x80;
    if (!(size.value < 448))
        return sign | (size.value >= 448 ? 0x7e : 0x7f);
    if (size.value < 0x1p-6F)
        return sign | (counted.bits & 15);
    return sign | (size.bits - ((127 - 7) << 23) + 0x7ffff + (size.bits >> 20 & 1)) >> 20;
}

#endif
