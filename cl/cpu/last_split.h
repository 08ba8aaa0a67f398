/* On a CPU, a second launch costs as much as hundreds of keys. So the split that ends last combines them
 * all. Nothing clears the workspace, so a split shows that it has ended by leaving the grid's ticket there.
 *
 * Two that end together may both combine. They then store the same results. */
#ifndef CLATTN_CPU_LAST_SPLIT_H
#define CLATTN_CPU_LAST_SPLIT_H

#include "cl/cpu/simd.h"

#include "cl/common/split_kv.h"

/* It lies in the partial result of the tile's first row. */
INLINE volatile global uint *ticket_of(const work *w, int split) {
    FIND_ROW(own, i, w, 0);
    return (volatile global uint *)partial_of(own, i, split) + VALUE_DIM + AFTER_ACC_TICKET;
}

/* OpenCL's own fence promises nothing between work-groups. On x86 the atomic exchange below makes up for
 * that, but PoCL also runs on other CPUs. */
INLINE void fence_all_cores(void) {
#ifdef TARGET_POCL
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
#else
    mem_fence(CLK_GLOBAL_MEM_FENCE);
#endif
}

/* For a split that has stored its partial results. */
INLINE bool ends_last(const work *w, int splits) {
    if (rows_with_queries(w) <= 0) /* its rows are padding, and have none */
        return w->split == 0;
    const u32 *ticket = w->args.grid.ticket;
    fence_all_cores();
    EACH(n, 2)
        atomic_xchg(ticket_of(w, w->split) + n, ticket[n]);
    fence_all_cores();
    bool all_ended = true;
    NO_UNROLL
    for (int split = 0; split < splits && all_ended; split++)
        all_ended = ticket_of(w, split)[0] == ticket[0] && ticket_of(w, split)[1] == ticket[1];
    fence_all_cores();
    return all_ended;
}

#endif
