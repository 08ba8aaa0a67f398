/* A panel: TILE_VECTORS registers' worth of queries, which a CPU kernel takes through a tile of keys
 * together. A register's lanes run across the queries, so the softmax needs no horizontal step. */
#ifndef CLATTN_CPU_PANEL_H
#define CLATTN_CPU_PANEL_H

#include "cl/cpu/pack_kv.h"

#define SETTLE_KEYS (32 * TILE_KEYS)

typedef struct lane_ranges {
    intv kept_end, near_begin, near_end;
} lane_ranges;

typedef struct panel {
    column q[PADDED(HEAD_DIM)]; /* scaled, unless in pairs */
    lane_ranges row_keys[TILE_VECTORS];
    tile_keys keys;
    int first_row;
    int settle_at; /* the key from which a tile finds the acc due to be settled, or 0 before the first tile */
    int settlings;
} panel;

/* The keys of a tile that one panel needs, and their rows of the staged tile. */
typedef struct key_run {
    int first, count;
    SCRATCH const float *k, *v;
} key_run;

INLINE void start_panel(const work *w, SCRATCH panel *p, int first_row, float dot_scale) {
    int kept_end[PANEL_ROWS], near_begin[PANEL_ROWS], near_end[PANEL_ROWS];
    NO_UNROLL
    for (int row = 0; row < PANEL_ROWS; row++) {
        const key_ranges keys = keys_of_query(&w->seq, first_row + row);
        kept_end[row] = keys.kept_end;
        near_begin[row] = keys.near_begin;
        near_end[row] = keys.near_end;
    }
    EACH_VECTOR(v) {
        p->row_keys[v].kept_end = VECTOR_OF(vload)(v, kept_end);
        p->row_keys[v].near_begin = VECTOR_OF(vload)(v, near_begin);
        p->row_keys[v].near_end = VECTOR_OF(vload)(v, near_end);
    }
    load_columns(w, OPERAND_Q, first_row, dot_scale, p->q);
    p->keys = keys_of_tile(&w->seq, first_row, PANEL_ROWS);
    p->first_row = first_row;
    p->settle_at = p->settlings = 0;
}

/* Whether to settle the panel's acc before this tile. That goes by position, which no batch changes. */
INLINE bool is_due(SCRATCH panel *p, int tile) {
    if (tile < p->settle_at)
        return false;
    const bool has_acc = p->settle_at > 0;
    p->settle_at = ROUND_UP(tile + 1, SETTLE_KEYS);
    return has_acc;
}

INLINE key_run run_of_panel(SCRATCH const panel *p, const tile_walk *walk) {
    const int2 part = part_of_tile(p->keys.any, walk->tile);
    const key_run run = {walk->tile + part.x, part.y - part.x,
                         (SCRATCH const float *)(walk->staged->k + part.x),
                         (SCRATCH const float *)(walk->staged->v + part.x / PER_STEP)};
    return run;
}

#endif
