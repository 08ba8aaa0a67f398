/* What the host must know of the CPU kernels' layouts, to size their memory. */
#ifndef CLATTN_SHARED_CPU_TILES_H
#define CLATTN_SHARED_CPU_TILES_H

#include "cl/shared/dialect.h"

/* Whole blocks of a product, and whole vectors. */
#define PADDED_FLOATS(dim, block, lanes) ROUND_UP(ROUND_UP(dim, block), lanes)

/* An odd number of cache lines per row spreads a column over all the sets of the cache. */
#define STAGED_FLOATS(padded) ((DIVIDE_UP(padded, 16) | 1) * 16)

/* Each panel of queries adds to the accumulators of dK and dV. After this many, a second set takes them. */
enum { SETTLE_PANELS = 512 };

#endif
