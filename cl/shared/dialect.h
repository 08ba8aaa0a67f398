/* What lets the headers in this folder compile both as C and as OpenCL C. */
#ifndef CLATTN_SHARED_DIALECT_H
#define CLATTN_SHARED_DIALECT_H

#if defined(__OPENCL_VERSION__) || defined(__OPENCL_C_VERSION__)
typedef long i64;
typedef ulong u64;
typedef uint u32;
#define GLOBAL global
/* A real call would force the structs and arrays that it takes out of registers. */
#define INLINE static inline __attribute__((always_inline))
/* For a function with many branches. PoCL turns a work-group into loops between its barriers, and with those
 * branches in view it takes minutes over that, and can get it wrong. */
#if GROUP_ITEMS > 1 && defined(TARGET_POCL)
#define BRANCHING static __attribute__((noinline))
#else
#define BRANCHING INLINE
#endif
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
