/* Which of a tile's weights dropout zeroes, on a GPU. The work-items draw them together, before the scores
 * take their registers, and each draw serves four keys. A byte of local memory keeps its four bits. */
#ifndef CLATTN_GPU_DROPOUT_TILE_H
#define CLATTN_GPU_DROPOUT_TILE_H

#include "cl/common/dropout.h"
#include "cl/common/tile_scheduler.h"

#define DROPPED_BYTES (WITH_DROPOUT ? TILE_ROWS * TILE_KEYS / 4 : 1)

/* The tile is `keys` wide, from a multiple of 4. A barrier must follow. It cannot be BRANCHING, since
 * `dropped` is always the same. */
INLINE void draw_dropped(const work *w, int first_row, int first_key, uint keys, local uchar *dropped) {
    if (!drops_any(w))
        return;
    NO_UNROLL
    for (uint n = fresh_item_id(first_key); n < DROPPED_BYTES; n += GROUP_ITEMS) {
        const uint row = first_row + n / (keys / 4);
        const philox_block words =
            draw_four(w, w->h + row % packed_heads(w), row / packed_heads(w), first_key / 4 + n % (keys / 4));
        dropped[n] =
            DROPS(w, words.x) | DROPS(w, words.y) << 1 | DROPS(w, words.z) << 2 | DROPS(w, words.w) << 3;
    }
}

/* The query and the key count from the tile's first. */
INLINE bool was_dropped(local const uchar *dropped, uint keys, uint query, uint key) {
    return dropped[query * (keys / 4) + key / 4] >> key % 4 & 1;
}

#endif
