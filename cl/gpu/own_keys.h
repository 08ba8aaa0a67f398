/* The keys that a work-group of `mma` or `tiled` walks over: all that its rows see, or in decoding one split.
 */
#ifndef CLATTN_GPU_OWN_KEYS_H
#define CLATTN_GPU_OWN_KEYS_H

#include "cl/common/work.h"

#if DECODES
#include "cl/common/split_kv.h"
#endif

typedef struct own_keys {
    tile_keys keys;
    int begin; /* no tile of its own lies before this */
    bool is_partial;
} own_keys;

/* A work-group whose split the sequence does not have is left with no rows. */
INLINE void drop_unused_split(work *w) {
#if DECODES
    w->seq.rows = w->split < splits_of(w) ? w->seq.rows : 0;
#endif
}

INLINE own_keys find_keys(const work *w) {
#if DECODES
    const kv_split s = kv_split_of(w);
    const own_keys own = {{keys_before(s.keys.any, s.end), s.keys.all}, s.begin, !s.whole};
#else
    const own_keys own = {keys_of_tile(&w->seq, w->first_row, TILE_ROWS), 0, false};
#endif
    return own;
}

#endif
