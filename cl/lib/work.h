/* Which tile of queries a work-group owns, and where that tile's rows and keys live. */
#include "cl/shared/arguments.h"

#define NO_UNROLL _Pragma("unroll 1")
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

#define EACH_TILE(tile, keys)                                                                                \
    for (int tile = next_tile(keys, 0, TILE_KEYS); tile < (keys).near_end;                                   \
         tile = next_tile(keys, tile + TILE_KEYS, TILE_KEYS))

#define OPERAND_PARAMETER(name) , global uchar *buffer_##name
#define OPERAND_BUFFER(name) buffer_##name,
#define KERNEL_PARAMETERS const launch_args args FOR_EACH_OPERAND(OPERAND_PARAMETER)
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_ITEMS, 1, 1))) void

/* Declares `name`, a pointer to this work-group's work. */
#define FIND_WORK(name)                                                                                      \
    work name##_storage = {args, {FOR_EACH_OPERAND(OPERAND_BUFFER)}};                                        \
    find_work(&name##_storage);                                                                              \
    const work *const name = &name##_storage

typedef struct work {
    launch_args args;
    global uchar *buffers[OPERAND_COUNT];
    int b, h, kv_head;
    int first_row;
    int slice; /* of the value columns, where they are too many for one group */
    sequence seq;
} work;

INLINE bool given(const work *w, int operand) {
    return w->buffers[operand] != 0;
}

INLINE global uchar *start_of(const work *w, int operand) {
    return w->buffers[operand] + w->args.offsets[operand];
}

INLINE int sequence_entry(const work *w, int array, int otherwise) {
    return given(w, array) ? ((global const int *)start_of(w, array))[w->b] : otherwise;
}

INLINE float head_entry(const work *w, int array, float otherwise) {
    return given(w, array) ? ((global const float *)start_of(w, array))[w->h] : otherwise;
}

INLINE void find_sequence(work *w) {
    const sequence_entries defaults = default_entries(&w->args);
    const sequence_entries entries = {sequence_entry(w, OPERAND_Q_LENS, defaults.q_len),
                                      sequence_entry(w, OPERAND_KV_LENS, defaults.kv_len),
                                      sequence_entry(w, OPERAND_LEFT_PAD, defaults.left_pad),
                                      sequence_entry(w, OPERAND_PREFIXES, defaults.prefix)};
    w->seq = sequence_from(&w->args, entries);
}

/* Later tiles see more keys, or as many. A band's heads advance through their tiles together: few enough
 * that their keys stay in cache, and enough that the last band ends on light tiles. */
INLINE void find_work(work *w) {
    const tile_grid grid = w->args.grid;
    const uint group = grid.first_group + (uint)get_group_id(0);
    const uint rank = grid.heaviest_first ? grid.groups - 1 - group : group;
    const uint tile_rank = rank / VALUE_SLICES;
    const uint band_start = tile_rank / (grid.band * grid.tiles) * grid.band;
    const uint band = min(grid.band, (uint)(w->args.batch * w->args.heads) - band_start);
    const uint within = tile_rank - band_start * grid.tiles;
    const uint head = band_start + within % band;

    w->b = head / (uint)w->args.heads;
    w->h = head % (uint)w->args.heads;
    w->kv_head = (uint)w->h / ((uint)w->args.heads / (uint)w->args.kv_heads);
    w->first_row = within / band * grid.tile_rows;
    w->slice = rank % VALUE_SLICES;
    find_sequence(w);
}

INLINE ulong row_stride(const work *w, int tensor) {
    return w->args.strides[tensor][ROW_AXIS];
}

INLINE global uchar *row_at(const work *w, int tensor, int head, int row) {
    return start_of(w, tensor) + (uint)w->b * w->args.strides[tensor][BATCH_AXIS] +
           (uint)head * w->args.strides[tensor][HEAD_AXIS] + (uint)row * row_stride(w, tensor);
}

/* Query i's row of Q, the output, lse, the dense mask or the bias. */
INLINE global uchar *query_row(const work *w, int tensor, int i) {
    return row_at(w, tensor, w->h, i);
}

INLINE int key_slot(const work *w, int j) {
    return w->seq.left_pad + j;
}

/* Key j's row of K or V. */
INLINE global uchar *key_row(const work *w, int tensor, int j) {
    return row_at(w, tensor, w->kv_head, key_slot(w, j));
}

/* Whether every row of the tensor starts at a multiple of `bytes`, as wide loads and stores need. */
INLINE bool rows_aligned(const work *w, int tensor, uint bytes) {
    const ulong *strides = w->args.strides[tensor];
    const uint steps = (uint)(strides[BATCH_AXIS] | strides[HEAD_AXIS] | strides[ROW_AXIS]);
    return ((steps | (uint)(size_t)start_of(w, tensor)) & (bytes - 1)) == 0;
}

/* The type and the row length of Q, K or V. */
#define TYPE_OF(tensor) ((tensor) == OPERAND_Q ? Q_TYPE : (tensor) == OPERAND_K ? K_TYPE : V_TYPE)
#define DIM_OF(tensor) ((tensor) == OPERAND_V ? VALUE_DIM : HEAD_DIM)

/* Row `index` of Q, K or V: a query or a key. */
INLINE global const uchar *input_row(const work *w, int tensor, int index) {
    return tensor == OPERAND_Q ? query_row(w, tensor, index) : key_row(w, tensor, index);
}

/* Whether that row may be read, for a tile that sees `keys`. The others are taken as zeros. */
INLINE bool is_needed(const work *w, int tensor, key_ranges keys, int index) {
    return tensor == OPERAND_Q ? index < w->seq.q_len : SEES(keys, index);
}
