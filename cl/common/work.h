/* A kernel's parameters, and the `work` through which a work-group reaches them: its operands, and the rows
 * that it owns. */
#ifndef CLATTN_COMMON_WORK_H
#define CLATTN_COMMON_WORK_H

#include "cl/common/unroll.h"
#include "cl/shared/storage.h"

#define OPERAND_PARAMETER(name) , global uchar *buffer_##name
#define OPERAND_BUFFER(name) buffer_##name,
#define KERNEL_PARAMETERS const launch_args args FOR_EACH_OPERAND(OPERAND_PARAMETER)
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_ITEMS, 1, 1))) void

/* Declares a `work` that has the kernel's parameters. Under PoCL, the host may launch an empty grid. */
#ifdef TARGET_POCL
#define IS_EMPTY(grid) (!(grid).groups)
#else
#define IS_EMPTY(grid) false
#endif
#define WORK_OF_LAUNCH(name)                                                                                 \
    if (IS_EMPTY(args.grid))                                                                                 \
        return;                                                                                              \
    work name = {args, {FOR_EACH_OPERAND(OPERAND_BUFFER)}}

typedef struct work {
    launch_args args;
    global uchar *buffers[OPERAND_COUNT];
    int b, h, kv_head;
    int first_row;
    int slice; /* of the value columns, where they are too many for one group */
    int split; /* of the keys */
    sequence seq;
} work;

INLINE bool given(const work *w, int operand) {
    return w->buffers[operand] != 0;
}

INLINE global uchar *start_of(const work *w, int operand) {
    return w->buffers[operand] + w->args.offsets[operand];
}

INLINE global const int *table_of(const work *w, int array) {
    return given(w, array) ? (global const int *)start_of(w, array) : 0;
}

/* For a CPU's kernel. The buffer lies over the caller's own flag, which another thread sets. */
INLINE bool is_stopped(const work *w) {
    return given(w, OPERAND_STOP) && *(volatile global const int *)start_of(w, OPERAND_STOP);
}

INLINE float head_entry(const work *w, int array, float otherwise) {
    return given(w, array) ? ((global const float *)start_of(w, array))[w->h] : otherwise;
}

INLINE work fresh_work(const work *w, int count) {
    work own = *w;
    own.b = fresh(w->b, count);
    own.h = fresh(w->h, count);
    own.kv_head = fresh(w->kv_head, count);
    own.first_row = fresh(w->first_row, count);
    return own;
}

INLINE void group_barrier(void) {
    barrier(CLK_LOCAL_MEM_FENCE);
}

#endif
