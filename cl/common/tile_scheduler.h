/* Which tile of queries a work-group owns. */
#ifndef CLATTN_COMMON_TILE_SCHEDULER_H
#define CLATTN_COMMON_TILE_SCHEDULER_H

#include "cl/shared/storage.h"

#define PRAGMA(text) _Pragma(#text)
#define UNROLL_BY(count) PRAGMA(unroll count)
#define NO_UNROLL UNROLL_BY(1)
#ifdef EMULATED
/* An emulated instruction holds barriers, and CPU compilers take minutes over hundreds of those. */
#define UNROLL NO_UNROLL
#else
#define UNROLL _Pragma("unroll")
#endif

/* Register arrays need constant indices, so their loops are unrolled. */
#define EACH(n, count)                                                                                       \
    UNROLL                                                                                                   \
    for (int n = 0; n < (count); n++)

/* The same for a statement so long that Intel's compiler would keep the loop, and so put the array in memory.
 */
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

/* For the bulk of a CPU's kernel. PoCL generates a kernel's code three times over, but a function's once. */
#define OUT_OF_LINE static __attribute__((noinline))

#define OPERAND_PARAMETER(name) , global uchar *buffer_##name
#define OPERAND_BUFFER(name) buffer_##name,
#define KERNEL_PARAMETERS const launch_args args FOR_EACH_OPERAND(OPERAND_PARAMETER)
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_ITEMS, 1, 1))) void

#define WORK_OF_LAUNCH                                                                                       \
    {                                                                                                        \
        args, {                                                                                              \
            FOR_EACH_OPERAND(OPERAND_BUFFER)                                                                 \
        }                                                                                                    \
    }

/* Declares `name`, a pointer to this work-group's work. A kernel may move on from it to another head. */
#define FIND_WORK(name) DECLARE_WORK(const work, name)
#define FIND_MOVING_WORK(name) DECLARE_WORK(work, name)
#define DECLARE_WORK(type, name)                                                                             \
    work name##_storage = WORK_OF_LAUNCH;                                                                    \
    find_work(&name##_storage, (uint)get_group_id(0));                                                       \
    type *const name = &name##_storage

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

/* Packed sequence b starts at this tile. That leaves each enough of them, with no pass over the lengths. */
INLINE uint first_packed_tile(const work *w, int b) {
    const uint offset = packed_offset(table_of(w, OPERAND_CU_Q), w->args.batch, w->args.q_tokens, b);
    return offset * w->args.grid.gqa_group / w->args.grid.tile_rows + b;
}

INLINE int sequence_of_packed_tile(const work *w, uint tile) {
    int low = 0, high = w->args.batch;
    while (high - low > 1) {
        const int middle = (low + high) / 2;
        if (first_packed_tile(w, middle) <= tile)
            low = middle;
        else
            high = middle;
    }
    return low;
}

/* When two kernels share a call, the one for many queries runs first, and zeroes the rows of the other's
 * padded sequences. */
INLINE void find_sequence(work *w) {
#define TABLE_OF(name) table_of(w, OPERAND_##name),
    const sequence_tables tables = {FOR_EACH_SEQUENCE_TABLE(TABLE_OF)};
    sequence s = sequence_at(&w->args, &tables, w->b);
    const bool few = s.q_len <= w->args.grid.few;
    if (w->args.grid.serves == SERVES_FEW)
        s.rows = s.q_len = few ? s.q_len : 0;
    if (w->args.grid.serves == SERVES_MANY && few) {
        s.rows = s.rows > s.q_len ? s.rows : 0;
        s.q_len = 0;
    }
    w->seq = s;
}

/* Later tiles see more keys, or as many. A band's heads advance through their tiles together: few enough
 * that their keys stay in cache, and enough that the last band ends on light tiles. */
BRANCHING void find_work(work *w, uint group_id) {
    const tile_grid grid = w->args.grid;
    const uint group = grid.first_group + group_id;
    const uint rank = grid.heaviest_first ? grid.groups - 1 - group : group;
    const uint tile_rank = rank / grid.parts;
    const uint span = grid.gqa_group * grid.bundle, heads = (uint)w->args.heads / span;
    const uint band_start = tile_rank / (grid.band * grid.tiles) * grid.band;
    const uint band = min(grid.band, (grid.packed ? 1 : w->args.batch) * heads - band_start);
    const uint within = tile_rank - band_start * grid.tiles;
    const uint head = band_start + within % band;

    uint tile = within / band;
    w->b = head / heads;
    if (grid.packed) {
        w->b = sequence_of_packed_tile(w, tile);
        tile =
            min(tile - first_packed_tile(w, w->b), DIVIDE_UP(w->args.q_len * grid.gqa_group, grid.tile_rows));
    }
    w->h = head % heads * span;
    w->kv_head = (uint)w->h / ((uint)w->args.heads / (uint)w->args.kv_heads);
    w->first_row = tile * grid.tile_rows;
    w->slice = rank % grid.parts % VALUE_SLICES;
    w->split = rank % grid.parts / VALUE_SLICES;
    find_sequence(w);
}

/* The grid is made for the longest sequence that the host can expect. */
INLINE bool is_idle(const work *w) {
    return w->first_row >= w->seq.rows * (int)w->args.grid.gqa_group;
}

/* A kernel with barriers must also run harmlessly when idle, and leaves at once only where that is safe.
 * After such a return, PoCL 3 sends every work-item the way that the first one goes. */
#ifdef TARGET_POCL
#define MAY_LEAVE_EARLY false
#else
#define MAY_LEAVE_EARLY true
#endif

#endif
