/* Split-KV, as in Flash-Decoding: several work-groups share a long cache. How a sequence is split depends on
 * that sequence alone, which keeps its result the same in any batch.
 *
 * With one split, a work-group writes its rows' results. With more, it leaves their acc, row_max and row_sum
 * in the workspace, and combine_row follows. */
#ifndef CLATTN_COMMON_SPLIT_KV_H
#define CLATTN_COMMON_SPLIT_KV_H

#include "cl/common/softmax.h"
#include "cl/shared/workspace.h"

BRANCHING int splits_of(const work *w) {
    const int tiles = count_tiles(keys_of_tile(&w->seq, 0, w->seq.q_len).any, TILE_KEYS);
    return w->seq.q_len > w->args.grid.few
               ? 1
               : clamp(DIVIDE_UP(tiles, TILE_SPLIT / TILE_KEYS), 1, (int)w->args.grid.splits);
}

typedef struct kv_split {
    tile_keys keys;
    int first_tile, end_tile; /* of this split, counted along the walk over those keys */
    int begin, end;           /* the same as keys */
    bool whole;
} kv_split;

BRANCHING kv_split kv_split_of(const work *w) {
    const int gqa_group = w->args.grid.gqa_group, splits = splits_of(w);
    const int first = w->first_row / gqa_group,
              last = (w->first_row + w->args.grid.tile_rows - 1) / gqa_group;
    const tile_keys keys =
        splits > 1 ? keys_of_tile(&w->seq, 0, w->seq.q_len) : keys_of_tile(&w->seq, first, last - first + 1);
    const int tiles = is_idle(w) ? 0 : count_tiles(keys.any, TILE_KEYS), each = DIVIDE_UP(tiles, splits);
    const int first_tile = min(w->split * each, tiles), end_tile = min((w->split + 1) * each, tiles);
    const kv_split s = {keys,
                        first_tile,
                        end_tile,
                        nth_tile(keys.any, first_tile, TILE_KEYS),
                        nth_tile(keys.any, end_tile, TILE_KEYS),
                        splits == 1};
    return s;
}

INLINE key_ranges keys_before(key_ranges keys, int end) {
    const key_ranges before = {min(keys.kept_end, end), min(keys.near_begin, end), min(keys.near_end, end)};
    return before;
}

enum {
    PARTIAL_ROW_MAX = VALUE_DIM + AFTER_ACC_ROW_MAX,
    PARTIAL_ROW_SUM = VALUE_DIM + AFTER_ACC_ROW_SUM,
    PARTIAL_FLOATS = VALUE_DIM + AFTER_ACC_FLOATS
};

INLINE global float *partial_of(const work *w, int i, int split) {
    const ulong row = ((ulong)(w->b - w->args.grid.first_sequence) * w->args.heads + w->h) *
                          partial_rows_per_head(&w->args, w->args.grid.few) +
                      i;
    return (global float *)start_of(w, OPERAND_WORKSPACE) +
           (row * w->args.grid.splits + split) * PARTIAL_FLOATS;
}

/* Ends a split's share of query i. Its acc then goes through store_acc. */
BRANCHING row_result finish_split(const work *w, bool whole, int i, float row_max, float row_sum,
                                  bool writes) {
    const row_result result = finish_row(w, i, row_max, row_sum);
    if (writes && whole)
        store_lse(w, i, result.lse);
    if (writes && !whole && w->slice == 0 && i < w->seq.q_len) {
        partial_of(w, i, w->split)[PARTIAL_ROW_MAX] = row_max;
        partial_of(w, i, w->split)[PARTIAL_ROW_SUM] = row_sum;
    }
    return result;
}

BRANCHING void store_acc(const work *w, bool whole, int i, row_result result, int d, float acc) {
    if (whole)
        store_element(Q_TYPE, query_row(w, OPERAND_OUT, i), d, OUTPUT_OF(result, acc));
    else if (i < w->seq.q_len)
        partial_of(w, i, w->split)[d] = acc;
}

/* The same for columns [d, d + 8), but for those past the row's end. */
INLINE void store_acc8(const work *w, bool whole, int i, row_result result, int d, float8 acc) {
    if (whole)
        store_clipped8(Q_TYPE, query_row(w, OPERAND_OUT, i), d, VALUE_DIM, OUTPUT_OF(result, acc));
    else if (i < w->seq.q_len)
        store_clipped8(TYPE_F32, (global uchar *)partial_of(w, i, w->split), d, VALUE_DIM, acc);
}

/* A work-item's columns lie GROUP_ITEMS apart. A lone one takes eight at a time. */
#if GROUP_ITEMS == 1
typedef float8 own_columns;
#define LOAD_COLUMNS(partial, d) load_padded8(TYPE_F32, (global const uchar *)(partial), d, VALUE_DIM)
#define STORE_COLUMNS store_acc8
#define FIRST_COLUMN 0 /* PoCL would inline every function that leads to get_local_id */
#else
typedef float own_columns;
#define LOAD_COLUMNS(partial, d) (partial)[min(d, VALUE_DIM)]
#define STORE_COLUMNS store_acc
#define FIRST_COLUMN (int)get_local_id(0)
#endif
enum { COLUMN_STEP = GROUP_ITEMS == 1 ? 8 : GROUP_ITEMS, COLUMN_STEPS = DIVIDE_UP(VALUE_DIM, COLUMN_STEP) };

/* The whole work-group takes query i. */
INLINE void combine_row(const work *w, int i, int splits) {
    const int used = i < w->seq.q_len ? splits : 0;
    global const float *partials = partial_of(w, i, 0);
    float row_max = -INFINITY;
    long_sum row_sum = {0, 0};
    struct {
        own_columns earlier, recent;
    } acc[COLUMN_STEPS] = {{0, 0}};
    UNROLL_BY(8)
    for (int split = 0; split < used; split++)
        row_max = fmax(row_max, partials[split * PARTIAL_FLOATS + PARTIAL_ROW_MAX]);
    UNROLL_BY(4)
    for (int split = 0; split < used; split++) {
        global const float *partial = partials + split * PARTIAL_FLOATS;
        const float weight = partial[PARTIAL_ROW_MAX] == row_max
                                 ? 1
                                 : exp2((partial[PARTIAL_ROW_MAX] - row_max) * LOG2_PER_SCORE);
        add_to_sum(&row_sum, weight * partial[PARTIAL_ROW_SUM]);
        for (int n = 0; n < COLUMN_STEPS; n++)
            ADD_TO_SUM(own_columns, &acc[n], weight * LOAD_COLUMNS(partial, n * COLUMN_STEP + FIRST_COLUMN));
    }
    const row_result result = finish_split(w, true, i, row_max, row_sum.earlier, FIRST_COLUMN == 0);
    for (int n = 0; n < COLUMN_STEPS; n++) {
        const int d = n * COLUMN_STEP + FIRST_COLUMN;
        if (d < VALUE_DIM)
            STORE_COLUMNS(w, true, i, result, d, acc[n].earlier);
    }
}

#ifndef FOR_CPU
KERNEL combine(KERNEL_PARAMETERS) {
    FIND_WORK(w);
    const int splits = splits_of(w);
    if (!is_idle(w) && splits > 1)
        combine_row(w, w->first_row, splits);
}
#endif

#endif
