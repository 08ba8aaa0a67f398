/* What lets the headers in this folder compile both as C and as OpenCL C. */
#ifndef CLATTN_SHARED_DIALECT_H
#define CLATTN_SHARED_DIALECT_H

#if defined(__OPENCL_VERSION__) || defined(__OPENCL_C_VERSION__)
#include "cl/common/arch.h"
#define IN_KERNEL
typedef long i64;
typedef ulong u64;
typedef uint u32;
#define GLOBAL global
#else
#include <stdbool.h>
#include <stdint.h>
typedef int64_t i64;
typedef uint64_t u64;
typedef uint32_t u32;
#define GLOBAL
#define INLINE static inline
#define BRANCHING INLINE
#endif

typedef union float_bits {
    float value;
    u32 bits;
} float_bits;

#define MAX_OF(a, b) ((a) > (b) ? (a) : (b))
#define DIVIDE_UP(n, unit) (((n) + (unit)-1) / (unit))
#define ROUND_UP(n, unit) (DIVIDE_UP(n, unit) * (unit))

INLINE i64 lesser(i64 a, i64 b) {
    return a < b ? a : b;
}

INLINE i64 greater(i64 a, i64 b) {
    return a > b ? a : b;
}

INLINE int clamp_to(i64 value, int limit) {
    return (int)greater(0, lesser(value, limit));
}

#endif
