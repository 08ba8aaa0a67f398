/* `floatv` holds one value for each of LANES queries: a CPU's register, or on a GPU one plain float. */
#ifndef CLATTN_COMMON_VECTOR_H
#define CLATTN_COMMON_VECTOR_H

#include "cl/shared/dialect.h"

#define PASTE_NOW(a, b) a##b
#define PASTE(a, b) PASTE_NOW(a, b)

#ifdef TILE_LANES
#define LANES TILE_LANES
#define VECTOR_OF(name) PASTE(name, LANES)
#define FIRST_LANE(vector) (vector).s0
#else
#define LANES 1
#define VECTOR_OF(name) name
#define FIRST_LANE(value) (value)
#endif

typedef VECTOR_OF(float) floatv;
typedef VECTOR_OF(int) intv;
typedef VECTOR_OF(uint) uintv;

#if LANES == 1

INLINE float larger(float a, float b) {
    return fmax(a, b);
}

/* 2^x for x up to about 0. Exact at 0 and -inf, and NaN stays NaN. */
INLINE float fast_exp2(float x) {
#if defined(TARGET_NVIDIA)
    __asm__("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
#elif defined(TARGET_AMD) || (defined(TARGET_INTEL) && !defined(TARGET_CPU))
    return native_exp2(x); /* on Intel's CPU runtime, it is good to four digits only */
#else
    return exp2(x);
#endif
}

#else

/* One instruction, where fmax takes three to look after NaN. A NaN in `b` is the result. */
INLINE floatv larger(floatv a, floatv b) {
    return a > b ? a : b;
}

/* The same as a polynomial, within 2e-7: CPU runtimes' exp2 is several times slower. */
INLINE floatv fast_exp2(floatv x) {
    /* Adding this rounds to an integer and leaves it, with the exponent's bias, in the low bits. */
    const float shifter = 0x1.8p23F + 127;
    x = larger(-127.0F, x);
    const floatv shifted = x + shifter;
    const floatv f = x - (shifted - shifter);
    const floatv power = VECTOR_OF(as_float)(VECTOR_OF(as_uint)(shifted) << 23);
    return power *
           (1 + f * (0.693146978F +
                     f * (0.240222421F + f * (0.0555073375F + f * (0.00967151297F + f * 0.00132647274F)))));
}

#endif

#endif
