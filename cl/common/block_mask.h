/* The block mask, which the public interface calls a summary. It has a byte for each cell of queries by keys,
 * which says what the dense rules do to the cell. In FlexAttention's words, a cell without SHOWS_SOME is an
 * empty block, a MIXED one is partial, and any other is full.
 *
 * Only pairs that the structured rules allow count. A forward kernel makes the block mask, with cells of its
 * CELL_ROWS by TILE_KEYS. A GPU's decode kernels use it only to pass over empty cells. */
#ifndef CLATTN_COMMON_BLOCK_MASK_H
#define CLATTN_COMMON_BLOCK_MASK_H

#include "cl/common/dense_mask.h"

enum { SHOWS_SOME = 1, CHANGES_SOME = 2, MIXED = SHOWS_SOME | CHANGES_SOME };

INLINE int2 cell_size(const work *w) {
#ifdef CELL_ROWS
    return (int2)(CELL_ROWS, TILE_KEYS);
#else
    return (int2)(w->args.cell_rows, w->args.cell_keys);
#endif
}

INLINE global uchar *block_mask_row(const work *w, int i) {
    const int2 size = cell_size(w);
    const ulong head = (ulong)w->b * w->args.block_mask_heads + (w->args.block_mask_heads > 1 ? w->h : 0);
    const ulong row = head * DIVIDE_UP(w->args.q_len, size.x) + i / size.x;
    return start_of(w, OPERAND_BLOCK_MASK) + row * DIVIDE_UP(w->args.kv_len, size.y);
}

/* The cell that holds a pair, whose key is below the sequence's length. */
BRANCHING int cell_at(const work *w, int i, int j) {
    if (!dense_given(w))
        return SHOWS_SOME;
    return given(w, OPERAND_BLOCK_MASK) ? block_mask_row(w, i)[j / cell_size(w).y] : MIXED;
}

/* All the cells that a tile of another shape touches, as one. */
BRANCHING int cells_over(const work *w, int first_query, int queries, int first_key, int keys) {
    if (!dense_given(w) || !given(w, OPERAND_BLOCK_MASK))
        return cell_at(w, first_query, first_key);
    const int2 size = cell_size(w);
    int cells = 0;
    for (int i = first_query - first_query % size.x; i < min(first_query + queries, w->seq.q_len);
         i += size.x)
        for (int j = first_key - first_key % size.y; j < min(first_key + keys, w->seq.kv_len); j += size.y)
            cells |= cell_at(w, i, j);
    return cells;
}

INLINE bool is_mixed(const work *w, int tile) {
    return DECODES ? dense_given(w) : cell_at(w, w->first_row, tile) == MIXED;
}

INLINE int cells_of_tile(const work *w, int rows, int tile) {
#ifdef CELL_ROWS
    int cells = 0;
    for (int row = 0; row < rows; row += CELL_ROWS)
        cells |= cell_at(w, w->first_row + row, tile);
    return cells;
#elif DECODES
    /* Their sequences are short, so all queries stand for the tile's. */
    work head = *w;
    int cells = 0;
    NO_UNROLL
    for (; head.h < w->h + min((int)packed_heads(w), w->args.block_mask_heads); head.h++)
        cells |= cells_over(&head, 0, w->seq.q_len, tile, TILE_KEYS);
    return cells;
#else
    return cells_over(w, w->first_row, rows, tile, TILE_KEYS);
#endif
}

/* As next_tile, but passes over tiles of which the work-group's first `rows` queries see nothing. */
BRANCHING int next_shown_tile(const work *w, int rows, key_ranges keys, int from) {
    int tile = next_tile(keys, from, TILE_KEYS);
    for (; WITH_DENSE && tile < keys.near_end; tile = next_tile(keys, tile + TILE_KEYS, TILE_KEYS)) {
        if (cells_of_tile(w, rows, tile) & SHOWS_SOME)
            break;
    }
    return tile;
}

#if WITH_DENSE && defined(CELL_ROWS)

/* Work-items that share a query. */
#define SURVEY_ACROSS (GROUP_ITEMS % 16 ? 1 : 16)

BRANCHING int survey_keys(const work *w, int i, int begin, int end, int tile) {
    const int last = min(end, tile + TILE_KEYS);
    int shows = 0, changes = 0;
    for (int j = max(begin, tile) + (int)get_local_id(0) % SURVEY_ACROSS; j < last; j += SURVEY_ACROSS) {
        const float term = dense_term(w, i, j);
        shows |= term != -INFINITY;
        changes |= term != 0;
    }
    return shows * SHOWS_SOME | changes * CHANGES_SOME;
}

/* A work-group takes one row of cells, or a part of it if the rows are few. */
KERNEL summarise(KERNEL_PARAMETERS) {
    local int cell;
    FIND_WORK(w);
    const key_ranges any = keys_of_tile(&w->seq, w->first_row, CELL_ROWS).any;
    const int cells = DIVIDE_UP(w->seq.kv_len, TILE_KEYS), each = DIVIDE_UP(cells, (int)w->args.grid.parts);
    const int first = min((w->split * VALUE_SLICES + w->slice) * each, cells), end = min(first + each, cells);
    for (int cell_index = first + (int)get_local_id(0); cell_index < end; cell_index += GROUP_ITEMS)
        block_mask_row(w, w->first_row)[cell_index] = 0;
    barrier(CLK_GLOBAL_MEM_FENCE);
    for (int tile = next_tile(any, first * TILE_KEYS, TILE_KEYS); tile < min(any.near_end, end * TILE_KEYS);
         tile = next_tile(any, tile + TILE_KEYS, TILE_KEYS)) {
        int found = 0;
        for (int row = (int)get_local_id(0) / SURVEY_ACROSS; row < CELL_ROWS && found != MIXED;
             row += GROUP_ITEMS / SURVEY_ACROSS) {
            const int i = w->first_row + row;
            const key_ranges keys = disjoint(keys_of_query(&w->seq, i));
            found |= survey_keys(w, i, 0, keys.kept_end, tile) |
                     survey_keys(w, i, keys.near_begin, keys.near_end, tile);
        }
        if (GROUP_ITEMS > 1) {
            if (get_local_id(0) == 0)
                cell = 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            atomic_or(&cell, found);
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        if (get_local_id(0) == 0)
            block_mask_row(w, w->first_row)[tile / TILE_KEYS] = GROUP_ITEMS > 1 ? cell : found;
    }
}

#endif

#endif
