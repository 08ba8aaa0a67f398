/* The words that differ between compilers: GCC's and Clang's, and MSVC's. Only CLATTN_API stands elsewhere,
 * since the public headers need it. */
#ifndef CLATTN_OS_COMPILER_H
#define CLATTN_OS_COMPILER_H

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define HOST_IS_X86_64 1
#else
#define HOST_IS_X86_64 0
#endif

#if defined(__aarch64__) || defined(_M_ARM64)
#define HOST_IS_ARM64 1
#else
#define HOST_IS_ARM64 0
#endif

#ifdef _WIN32 /* mingw has MSVC's intrinsics, and they clash with <cpuid.h> */
#include <intrin.h>
#elif HOST_IS_X86_64
#include <cpuid.h>
#endif

/* CHECKED_FORMAT   has a function's format checked as printf's is
 * AT_LEAST         the length of an array parameter
 * atomic_count     an integer that threads may change at once, with atomic_add. It returns the earlier value
 */
#ifdef _MSC_VER
#define CHECKED_FORMAT(format_at, values_at)
#define AT_LEAST(count) count
typedef volatile long atomic_count;
#define atomic_add(count, step) _InterlockedExchangeAdd(count, step)
#else
#include <stdatomic.h>
#if defined(__MINGW32__) && !defined(__clang__) /* where `printf` means Microsoft's, from before C99 */
#define CHECKED_FORMAT(format_at, values_at) __attribute__((format(gnu_printf, format_at, values_at)))
#else
#define CHECKED_FORMAT(format_at, values_at) __attribute__((format(printf, format_at, values_at)))
#endif
#define AT_LEAST(count) static count
typedef atomic_int atomic_count;
#define atomic_add(count, step) atomic_fetch_add(count, step)
#endif

#define PRINTF_LIKE(format_at) CHECKED_FORMAT(format_at, (format_at) + 1)
#define VPRINTF_LIKE(format_at) CHECKED_FORMAT(format_at, 0)

/* What x86's CPUID instruction leaves in EAX; 0 on other processors. The leaf must exist. */
static inline unsigned cpuid_eax(unsigned leaf, unsigned subleaf) {
    unsigned registers[4] = {0};
#if !HOST_IS_X86_64
    (void)leaf, (void)subleaf;
#elif defined(_WIN32)
    __cpuidex((int *)registers, (int)leaf, (int)subleaf);
#else
    __get_cpuid_count(leaf, subleaf, &registers[0], &registers[1], &registers[2], &registers[3]);
#endif
    return registers[0];
}

#endif
