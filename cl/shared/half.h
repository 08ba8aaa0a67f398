/* One f16 in memory. Storing rounds to nearest, ties to even. C has no such type, so it works on the bits. */
#ifndef CLATTN_SHARED_HALF_H
#define CLATTN_SHARED_HALF_H

#include "cl/shared/dialect.h"

#ifdef IN_KERNEL

BRANCHING void store_half(global uchar *address, float value) {
    vstore_half_rte(value, 0, (global half *)address);
}

#else

#include <math.h>
#include <string.h>

enum { F16_SIGN = 0x8000, F16_INFINITY = 0x7c00, F16_NAN = 0x7e00, F16_SMALLEST_NORMAL = 0x400 };
enum { F16_EXPONENT_GAP = (127 - 15) << 23 };

INLINE float load_half(const unsigned char *address) {
    uint16_t half = 0;
    memcpy(&half, address, sizeof half);
    const u32 size = half & (F16_SIGN - 1);
    float_bits x = {.bits = (size << 13) + (size >= F16_INFINITY ? 2U : 1U) * F16_EXPONENT_GAP};
    if (size < F16_SMALLEST_NORMAL)
        x.value = (float)size * 0x1p-24F;
    x.bits |= (u32)(half & F16_SIGN) << 16;
    return x.value;
}

INLINE u32 round_to_f16(float value) {
    const float_bits x = {value}, size = {fabsf(value)};
    const u32 sign = x.bits >> 16 & F16_SIGN;
    if (!(size.value < 65520.0F))
        return sign | (isnan(value) ? F16_NAN : F16_INFINITY);
    if (size.value < 0x1p-14F)
        return sign | (u32)lrintf(size.value * 0x1p24F);
    return sign | (size.bits - F16_EXPONENT_GAP + 0xfff + (size.bits >> 13 & 1)) >> 13;
}

INLINE void store_half(unsigned char *address, float value) {
    const uint16_t half = (uint16_t)round_to_f16(value);
    memcpy(address, &half, sizeof half);
}

#endif

#endif
