/* Loops over arrays of registers. */
#ifndef CLATTN_COMMON_UNROLL_H
#define CLATTN_COMMON_UNROLL_H

#include "cl/common/arch.h"

#define PRAGMA(text) _Pragma(#text)
#define UNROLL_BY(count) PRAGMA(unroll count)
#define NO_UNROLL UNROLL_BY(1)
#if MAY_UNROLL
#define UNROLL _Pragma("unroll")
#else
#define UNROLL NO_UNROLL
#endif

/* Register arrays need constant indices, so their loops are unrolled. */
#define EACH(n, count)                                                                                       \
    UNROLL                                                                                                   \
    for (int n = 0; n < (count); n++)

/* The same for a count that is constant only once its function is inlined. */
#define EACH_BELOW(n, count, most)                                                                           \
    EACH(n, most)                                                                                            \
        if (n < (count))

#endif
