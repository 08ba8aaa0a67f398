/* The tiles of keys that a work-group of decode:cpu visits.
 *
 * It surveys the dense mask and the bias itself, some tiles ahead, and passes over what they hide. For a few
 * queries that costs less than the launch that would make a block mask. The visible keys may then lie
 * anywhere, so the splits take turns at these spans of tiles, where otherwise each has one run. */
#ifndef CLATTN_CPU_DECODE_WALK_H
#define CLATTN_CPU_DECODE_WALK_H

#include "cl/cpu/dense_terms.h"

#include "cl/common/split_kv.h"

enum { SPAN_TILES = 8, WHOLE_SPAN = (1 << SPAN_TILES) - 1 };

typedef struct decode_walk {
    tile_keys keys;
    int span, next_span, end; /* in tiles of the structured mask's walk */
    int gap;                  /* from the end of a span to the start of the next */
    /* Bit n is for the span's tile n: it is yet to be visited, and the dense rules change it. */
    uint pending, changed;
} decode_walk;

typedef struct walk_step {
    int first_key;
    bool masked;
} walk_step;

INLINE decode_walk start_decode_walk(const work *w, kv_split s) {
    decode_walk walk = {s.keys, 0, s.first_tile, s.end_tile, 0, 0, 0};
    if (dense_given(w)) {
        walk.next_span = w->split * SPAN_TILES;
        walk.end = count_tiles(s.keys.any, TILE_KEYS);
        walk.gap = (splits_of(w) - 1) * SPAN_TILES;
    }
    walk.end = rows_with_queries(w) > 0 ? walk.end : 0;
    return walk;
}

/* Query i's verdicts on `count` tiles: in each lane, bits for those that show a pair, and above them bits for
 * those that change one. */
INLINE intv survey_row(const work *w, int i, const int *first_keys, int count) {
    const bool is_one_run =
        count == SPAN_TILES && first_keys[count - 1] == first_keys[0] + (count - 1) * TILE_KEYS;
    if (is_one_run && hides_run(w, i, first_keys[0], SPAN_TILES * TILE_KEYS))
        return WHOLE_SPAN << SPAN_TILES;
    intv found = 0;
    NO_UNROLL
    for (int n = 0; n < count; n++) {
        intv shows = 0, changes = 0;
        EACH(part, TILE_KEYS / LANES) {
            const floatv terms = stored_terms(w, i, first_keys[n] + part * LANES);
            shows |= terms != -INFINITY;
            changes |= terms != 0;
        }
        found |= (shows & 1 << n) | (changes & 1 << (SPAN_TILES + n));
    }
    return found;
}

OUT_OF_LINE void survey_span(const work *restrict w, decode_walk *restrict walk, int count) {
    int first_keys[SPAN_TILES];
    for (int n = 0; n < SPAN_TILES; n++)
        first_keys[n] = nth_tile(walk->keys.any, min(walk->span + n, walk->end - 1), TILE_KEYS);
    const int whole = count - (first_keys[count - 1] + TILE_KEYS > w->seq.kv_len);
    const int rows = min(TILE_ROWS, rows_with_queries(w));
    intv found = 0;
    for (int row = 0, last = -1; row < rows; row++) {
        FIND_ROW(own, i, w, row);
        if (i != last || w->args.block_mask_heads > 1)
            found |= survey_row(own, i, first_keys, whole);
        last = i;
    }
    UNROLL
    for (int bit = 1; bit < LANES; bit *= 2)
        found |= VECTOR_OF(as_int)(swapped(VECTOR_OF(as_float)(found), bit));
    const uint ragged = WHOLE_SPAN << whole;
    walk->pending &= found.s0 | ragged;
    walk->changed = has_mask_fn(w) ? WHOLE_SPAN : (uint)found.s0 >> SPAN_TILES | ragged;
}

/* Returns false after the last tile. */
INLINE bool take_step(const work *w, decode_walk *walk, walk_step *step) {
    while (!walk->pending) {
        if (walk->next_span >= walk->end)
            return false;
        const int count = min((int)SPAN_TILES, walk->end - walk->next_span);
        walk->span = walk->next_span;
        walk->next_span += SPAN_TILES + walk->gap;
        walk->pending = (1 << count) - 1;
        if (dense_given(w))
            survey_span(w, walk, count);
    }
    const uint bit = walk->pending & -walk->pending;
    walk->pending -= bit;
    step->first_key = nth_tile(walk->keys.any, walk->span + popcount(bit - 1), TILE_KEYS);
    step->masked =
        (walk->changed & bit) || !covers(walk->keys.all, step->first_key, step->first_key + TILE_KEYS);
    return true;
}

#endif
