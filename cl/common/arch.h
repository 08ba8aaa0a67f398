/* What works around the faults and habits of drivers' compilers. None of it changes a result.
 *
 * A few workarounds are a matter of how one function or struct is written, and so stand there, with a comment
 * that names the driver: axis_strides, DECLARE_SCRATCH, widen_halves, store_clipped8, park_four,
 * draw_dropped, hand_over_records, and the vectors of `accumulator`. */
#ifndef CLATTN_COMMON_ARCH_H
#define CLATTN_COMMON_ARCH_H

#include "cl/common/config.h"

/* ---- Functions and control flow ---- */

/* A real call would force the structs and arrays that it takes out of registers. */
#define INLINE static inline __attribute__((always_inline))

/* For the bulk of a CPU's kernel. PoCL generates a kernel's code three times over, but a function's once. */
#define OUT_OF_LINE static __attribute__((noinline))

/* For a function with many branches. PoCL turns a work-group into loops between its barriers, and with those
 * branches in view it takes minutes over that, and can get it wrong. Where all calls pass the same address in
 * local memory, PoCL loses track of which memory is meant, so pass a work-item's own part. */
#if GROUP_ITEMS > 1 && defined(TARGET_POCL)
#define BRANCHING OUT_OF_LINE
#else
#define BRANCHING INLINE
#endif

/* A kernel with barriers must also run harmlessly when idle, and leaves at once only where that is safe.
 * After such a return, PoCL 3 sends every work-item the way that the first one goes. */
#ifdef TARGET_POCL
#define MAY_LEAVE_EARLY false
#else
#define MAY_LEAVE_EARLY true
#endif

/* An emulated instruction holds barriers, and CPU compilers take minutes over hundreds of those. */
#ifdef EMULATED
#define MAY_UNROLL 0
#else
#define MAY_UNROLL 1
#endif

/* A loop whose statement is so long that Intel's compiler would not unroll it, and so would put its arrays in
 * memory. */
#define EACH_WRITTEN_OUT(n, count, statement)                                                                \
    for (int first_##n = 0; first_##n < (count); first_##n += 32) {                                          \
        STEPS_16(0, n, count, statement) STEPS_16(16, n, count, statement)                                   \
    }
#define STEPS_16(k, n, count, s)                                                                             \
    STEPS_4(k, n, count, s)                                                                                  \
    STEPS_4(k + 4, n, count, s) STEPS_4(k + 8, n, count, s) STEPS_4(k + 12, n, count, s)
#define STEPS_4(k, n, count, s)                                                                              \
    STEP(k, n, count, s) STEP(k + 1, n, count, s) STEP(k + 2, n, count, s) STEP(k + 3, n, count, s)
#define STEP(k, n, count, s)                                                                                 \
    if (k < (count) && first_##n + k < (count)) {                                                            \
        const int n = first_##n + k;                                                                         \
        s;                                                                                                   \
    }

/* ---- Registers ---- */

/* Intel's lanes have only 128 registers, unless a narrow subgroup is asked for. */
#ifdef TARGET_INTEL
#define MAYBE_FEW_REGISTERS 1
#else
#define MAYBE_FEW_REGISTERS 0
#endif

/* Unasked, Intel's compiler picks the size of a subgroup itself. */
#if SUBGROUP_LANES && defined(TARGET_INTEL)
#define REQUIRED_LANES SUBGROUP_LANES
#endif
#ifdef REQUIRED_LANES
#define SUBGROUP_ATTRIBUTE __attribute__((intel_reqd_sub_group_size(REQUIRED_LANES)))
#define FEW_REGISTERS 0
#else
#define SUBGROUP_ATTRIBUTE
#define FEW_REGISTERS MAYBE_FEW_REGISTERS
#endif

INLINE uint item_id(void) {
    const uint item = (uint)get_local_id(0);
#if defined(TARGET_AMD) || defined(TARGET_INTEL)
    __builtin_assume(item < GROUP_ITEMS);
#endif
    return item;
}

/* A wide Q in registers leaves NVIDIA too few of them for addresses: see fresh_item_id. */
#if defined(TILE_Q_LOCAL) && !TILE_Q_LOCAL && HEAD_DIM > 256
#define HOLDS_WIDE_QUERIES 1
#else
#define HOLDS_WIDE_QUERIES 0
#endif

/* Like item_id, but seeming to depend on `tile`, which is never negative. Compilers then compute addresses
 * where they are used. Otherwise they compute dozens before the loop over tiles, and spill them. */
INLINE uint fresh_item_id(int tile) {
    uint item = item_id();
#if defined(TARGET_AMD) && !defined(EMULATED)
    __asm__ volatile("" : "+v"(item));
#elif defined(TARGET_INTEL) || (defined(TARGET_NVIDIA) && HOLDS_WIDE_QUERIES)
    item = (item + (tile >> 31)) % GROUP_ITEMS;
#endif
    return item;
}

/* The same for any value, in code that seldom runs. */
INLINE int fresh(int value, int count) {
#if defined(TARGET_AMD) && !defined(EMULATED)
    __asm__ volatile("" : "+v"(value));
#elif defined(TARGET_NVIDIA) && !defined(EMULATED)
    __asm__ volatile("" : "+r"(value));
#endif
    return value ^ count >> 31;
}

/* For a value that all work-items have. AMD's compiler then cannot tell that two tests of it agree. */
INLINE int fresh_scalar(int value) {
#if defined(TARGET_AMD) && !defined(EMULATED)
    value = __builtin_amdgcn_readfirstlane(value);
    __asm__ volatile("" : "+s"(value));
#endif
    return value;
}

/* Returns `value`, which seems to depend on `index`. That is never negative. Intel's compiler would otherwise
 * load all that `value` leads to before the loop over `index`, and hold it in registers. */
INLINE int tied_to(int value, int index) {
#ifdef TARGET_INTEL
    value += index >> 31;
#endif
    return value;
}

/* Has `value` computed by here. AMD's compiler would put a product off until after the next barrier, and keep
 * its operands in registers for that. */
INLINE void pin(float value) {
#if defined(TARGET_AMD) && !defined(EMULATED)
    __asm__ volatile("" ::"v"(value));
#endif
}

/* Nothing moves across this. On RDNA, the compiler would load operands far ahead, and spill for it. The
 * drivers of older GPUs may not know the builtin. */
INLINE void keep_order(void) {
#if (defined(UNIT_RDNA3) || defined(UNIT_RDNA4)) && !defined(EMULATED)
    __builtin_amdgcn_sched_barrier(0);
#endif
}

/* ---- Memory ---- */

/* Asks a CPU to bring the line at any address into its first or second level of cache. OpenCL's own prefetch
 * does nothing on CPU runtimes. */
#if defined(__x86_64__) || defined(__aarch64__)
#define PREFETCH_INTO(level, address) __builtin_prefetch((const void *)(size_t)(address), 0, 4 - (level))
#else
#define PREFETCH_INTO(level, address) (void)(address)
#endif

/* A vector at any address, for CPUs. PoCL's vload and vstore take it apart, and do not always mend it. */
#define LOOSE(type, address) (((global struct __attribute__((packed)) { type vector; } *)(address))->vector)

#ifdef TARGET_POCL
#define LOAD_FLOATS8(from) LOOSE(float8, from)
#define STORE_FLOATS8(values, to) (LOOSE(float8, to) = (values))
#else
#define LOAD_FLOATS8(from) vload8(0, from)
#define STORE_FLOATS8(values, to) vstore8(values, 0, to)
#endif

/* Through memory, which compiles to nothing: Oclgrind crashes on a vector that is made of two. */
INLINE float8 join_fours(float4 low, float4 high) {
    float each[8];
    vstore4(low, 0, each);
    vstore4(high, 1, each);
    return vload8(0, each);
}

/* One of the f16 that a quantised block starts with. */
INLINE float scale_of(global const uchar *block) {
#if defined(__x86_64__)
    /* PoCL has an instruction for four, but not for one. */
    return vload_half4(0, (global const half *)block).x;
#else
    return vload_half(0, (global const half *)block);
#endif
}

#endif
