/* Where a CPU kernel keeps its tiles. PoCL puts private memory on a worker thread's stack, whose size the
 * program decides and nothing checks, and local memory on the heap. Other runtimes have little local memory,
 * and size their workers' stacks themselves. */
#ifndef CLATTN_CPU_SCRATCH_H
#define CLATTN_CPU_SCRATCH_H

#include "cl/cpu/simd.h"

#include "cl/shared/cpu_tiles.h"

#ifdef LOCAL_SCRATCH
#define SCRATCH local
#else
#define SCRATCH private
#endif

/* Declares `name`, a pointer to the kernel's `scratch`. One that exceeds the host's figure fails to compile,
 * where PoCL might abort at the launch. The pointer is volatile, or the compiler writes the variable into the
 * functions that take it, and PoCL 3 crashes on those. */
#define DECLARE_SCRATCH(name)                                                                                \
    STATIC_ASSERT(host_bounds_scratch, sizeof(scratch) <= SCRATCH_BYTES);                                    \
    SCRATCH scratch name##_storage;                                                                          \
    SCRATCH scratch *const volatile name = &name##_storage

#endif
