/* A CPU's walk over the tiles of keys that some panels of queries see. Each tile of K and V is packed, as
 * BLIS packs its operands: converted once, into a compact buffer that serves every panel. The code says
 * "staged", since a packed batch is another thing. */
#ifndef CLATTN_CPU_PACK_KV_H
#define CLATTN_CPU_PACK_KV_H

#include "cl/cpu/columns.h"
#include "cl/cpu/prefetch_prefill.h"

#include "cl/common/block_mask.h"

/* The tensor whose rows are added up under weights, and the one that gets the result. */
#define SUMMED_TENSOR (BACKWARD ? OPERAND_K : OPERAND_V)
#define RESULT_TENSOR (BACKWARD ? OPERAND_DQ : OPERAND_OUT)

#define STAGED_STRIDE(tensor) STAGED_FLOATS(PADDED(DIM_OF(tensor)))

typedef struct staged_tile {
    floatv k[TILE_KEYS][STAGED_STRIDE(OPERAND_K) / LANES], v[TILE_KEYS][STAGED_STRIDE(OPERAND_V) / LANES];
} staged_tile;

typedef struct tile_walk {
    SCRATCH staged_tile *staged;
    int tile, following;
    int rows, panels;
    key_ranges keys;
    row_prefetcher ahead;
} tile_walk;

/* CPU runtimes give a thread long runs of neighbouring groups, so this is likely to be its next work. */
INLINE work work_of_next_group(const work *w) {
    work next = *w;
    find_work(&next, min((uint)get_group_id(0) + 1, w->args.grid.groups - w->args.grid.first_group - 1));
    return next;
}

INLINE int rows_of(const work *w) {
    return min((int)w->args.grid.tile_rows, w->seq.rows - w->first_row);
}

INLINE void start_walk(const work *w, SCRATCH staged_tile *staged, tile_walk *walk) {
    walk->staged = staged;
    walk->rows = rows_of(w);
    walk->panels = DIVIDE_UP(walk->rows, PANEL_ROWS);
    walk->keys = keys_of_tile(&w->seq, w->first_row, walk->rows).any;
    walk->following = next_shown_tile(w, walk->rows, walk->keys, 0);
}

/* The part of a tile that holds any of `keys`, in whole blocks from the tile's start. */
INLINE int2 part_of_tile(key_ranges keys, int tile) {
    const int last_end = tile + TILE_KEYS > keys.near_begin ? keys.near_end : keys.kept_end;
    const int end = clamp(last_end - tile, 0, TILE_KEYS);
    return (int2)(next_tile(keys, tile, TILE_BLOCK) - tile, ROUND_UP(end, TILE_BLOCK));
}

/* Converts key j's row of K or V, or writes zeros where no query sees it. A row of SUMMED_TENSOR
 * must be finite even where only the dense rules hide it. */
INLINE void stage_row(const work *w, int tensor, int j, bool seen, SCRATCH floatv *staged) {
    const int vectors = PAIRS_ALONG_ROWS(tensor) ? STEP_VECTORS(tensor) : PADDED(DIM_OF(tensor)) / LANES;
    if (seen) {
        global const uchar *row = key_row(w, tensor, j);
        floatv poison = 0; /* stays 0 while every element is finite */
        UNROLL_BY(8)
        for (int n = 0; n < vectors; n++) {
            staged[n] = n < STEP_VECTORS(tensor) ? load_steps(tensor, row, n) : 0;
            poison += staged[n] * 0;
        }
        if (!WITH_DENSE || tensor != SUMMED_TENSOR || all(poison == 0) || tile_sees(w, j))
            return;
    }
    for (int n = 0; n < vectors; n++)
        staged[n] = 0;
}

/* The second V of a pair waits in the next row until the two are joined. */
INLINE void stage_key(const work *w, SCRATCH staged_tile *staged, int tile, int key, bool seen) {
    const int row = DIVIDE_UP(key, PER_STEP);
    stage_row(w, OPERAND_K, tile + key, seen, staged->k[key]);
    stage_row(w, OPERAND_V, tile + key, seen, staged->v[row]);
    for (int n = 0; key % PER_STEP && n < PADDED(VALUE_DIM) / LANES; n++)
        staged->v[row - 1][n] = pair_up(staged->v[row - 1][n], staged->v[row][n]);
}

/* After the last tile come the results, and then the start of the `next` work. */
INLINE void expect_following(const work *w, const work *next, tile_walk *walk) {
    row_prefetcher *ahead = &walk->ahead;
    ahead->next = ahead->end = 0;
    const bool last = walk->following >= walk->keys.near_end;
    key_ranges keys = walk->keys;
    int tile = walk->following;
    if (last) {
        expect_rows(ahead, w, RESULT_TENSOR, keys, w->first_row, walk->rows);
        keys = keys_of_tile(&next->seq, next->first_row, rows_of(next)).any;
        tile = next_tile(keys, 0, TILE_KEYS);
        expect_rows(ahead, next, OPERAND_Q, keys, next->first_row, rows_of(next));
        if (BACKWARD)
            expect_rows(ahead, next, OPERAND_DOUT, keys, next->first_row, rows_of(next));
    }
    expect_rows(ahead, last ? next : w, OPERAND_K, keys, tile, TILE_KEYS);
    expect_rows(ahead, last ? next : w, OPERAND_V, keys, tile, TILE_KEYS);
}

/* Moves to the next tile, if there is one. */
INLINE bool stage_next_tile(const work *w, const work *next, tile_walk *walk) {
    const int tile = walk->tile = walk->following;
    const key_ranges keys = walk->keys;
    if (tile >= keys.near_end || is_stopped(w))
        return false;
    const int2 part = part_of_tile(keys, tile);
    for (int key = part.x; key < part.y; key++)
        stage_key(w, walk->staged, tile, key, SEES(keys, tile + key));
    walk->following = next_shown_tile(w, walk->rows, keys, tile + TILE_KEYS);
    expect_following(w, next, walk);
    return true;
}

#endif
