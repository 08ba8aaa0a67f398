/* The tile scheduler: which sequence, head and tile of queries a work-group owns. */
#ifndef CLATTN_COMMON_TILE_SCHEDULER_H
#define CLATTN_COMMON_TILE_SCHEDULER_H

#include "cl/common/work.h"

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

INLINE void find_sequence(work *w) {
#define TABLE_OF(name) table_of(w, OPERAND_##name),
    const sequence_tables tables = {FOR_EACH_SEQUENCE_TABLE(TABLE_OF)};
    sequence s = sequence_at(&w->args, &tables, w->b);
    const call_share share = w->args.grid.share;
    const bool is_left = s.q_len <= share.leaves;
    if (share.most)
        s.rows = is_left || s.q_len > share.most ? 0 : s.q_len;
    else if (is_left && s.rows == s.q_len)
        s.rows = 0;
    s.q_len = is_left ? 0 : min(s.q_len, s.rows);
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
    const uint band = min(grid.band, (grid.packed ? 1 : grid.sequences) * heads - band_start);
    const uint within = tile_rank - band_start * grid.tiles;
    const uint head = band_start + within % band;

    uint tile = within / band;
    w->b = grid.first_sequence + head / heads;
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

/* The heads that share a tile's rows: a constant wherever it can be. */
INLINE uint packed_heads(const work *w) {
    return DECODES ? w->args.grid.gqa_group : 1;
}

/* The rows from the tile's first to the sequence's last query. They may be more than the tile has. */
INLINE int rows_with_queries(const work *w) {
    return w->seq.q_len * (int)packed_heads(w) - w->first_row;
}

/* The work of the head that the work-group's row `row` belongs to. `i` receives its query. */
INLINE work work_of_row(const work *w, int row, int *i) {
    work own = *w;
    own.h += (uint)(w->first_row + row) % w->args.grid.gqa_group;
    *i = (uint)(w->first_row + row) / w->args.grid.gqa_group;
    return own;
}

/* Declares those two as `own`, a pointer, and `i`. Only a kernel that packs heads needs a copy of the work.
 */
#if DECODES
#define FIND_ROW(own, i, w, row)                                                                             \
    int i;                                                                                                   \
    const work own##_storage = work_of_row(w, row, &i), *const own = &own##_storage
#else
#define FIND_ROW(own, i, w, row)                                                                             \
    const int i = (w)->first_row + (row);                                                                    \
    const work *const own = (w)
#endif

/* Declares `name`, a pointer to this work-group's work. A kernel may move on from it to another head. */
#define FIND_WORK(name) DECLARE_WORK(const work, name)
#define FIND_MOVING_WORK(name) DECLARE_WORK(work, name)
#define DECLARE_WORK(type, name)                                                                             \
    WORK_OF_LAUNCH(name##_storage);                                                                          \
    find_work(&name##_storage, (uint)get_group_id(0));                                                       \
    type *const name = &name##_storage

#endif
