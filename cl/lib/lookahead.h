/* Keeps a CPU's memory busy during a walk over tiles of keys. The rows of K and V are looked up well before
 * their turn, and prefetched in the order of their use, TILE_DEPTH cache lines ahead. A core drops the
 * prefetches that it has no room for, so further ahead is slower. */
#include "cl/lib/elements.h"

enum {
    BATCH_TILES = 16, /* are looked up at once */
    RING_TILES = 2 * BATCH_TILES,
    FURTHEST_TILES = 4,
    TILE_STARTS = 2 * TILE_KEYS
};

/* Where each key's rows start. */
typedef struct tile {
    global const uchar *k[TILE_KEYS], *v[TILE_KEYS];
} tile;

typedef struct lookahead {
    union {
        tile tiles[RING_TILES];
        global const uchar *starts[RING_TILES * TILE_STARTS];
    } ring;
    key_ranges keys;
    int next_key, end_key; /* of the tiles that are yet to be found */
    uint found, taken;     /* tiles so far */
} lookahead;

/* Spreads a tile's worth of prefetches over the work on one tile. */
typedef struct pacer {
    global const uchar *const *starts;
    uint next, end;
    int credit, work;
} pacer;

/* Whether keys [j, j + count) are in successive rows. A step to another page or round a ring loses rows. */
INLINE bool lie_in_order(const work *w, int j, int count) {
    return place_of(w, j + count - 1).row == place_of(w, j).row + count - 1;
}

/* Keys that may not be read get the first key of the tile that may. */
INLINE void find_tile(const work *w, key_ranges keys, int first_key, tile *t) {
    if (covers(keys, first_key, first_key + TILE_KEYS) && lie_in_order(w, first_key, TILE_KEYS)) {
        global const uchar *k = key_row(w, OPERAND_K, first_key), *v = key_row(w, OPERAND_V, first_key);
        for (int key = 0; key < TILE_KEYS; key++) {
            t->k[key] = k + key * row_stride(w, OPERAND_K);
            t->v[key] = v + key * row_stride(w, OPERAND_V);
        }
        return;
    }
    const int stand_in = next_tile(keys, first_key, 1);
    NO_UNROLL
    for (int key = 0; key < TILE_KEYS; key++) {
        const int j = SEES(keys, first_key + key) ? first_key + key : stand_in;
        global const uchar *k = key_row(w, OPERAND_K, j), *v = key_row(w, OPERAND_V, j);
        t->k[key] = k;
        t->v[key] = v;
    }
}

/* A core stands still while it translates an address that it has not seen lately, as at each page of a paged
 * cache. But it translates several at once, so the ends of a batch of tiles are touched together. */
OUT_OF_LINE void find_batch(const work *restrict w, lookahead *restrict ahead) {
    const uint first = ahead->found;
    for (; ahead->found < first + BATCH_TILES && ahead->next_key < ahead->end_key; ahead->found++) {
        find_tile(w, ahead->keys, ahead->next_key, &ahead->ring.tiles[ahead->found % RING_TILES]);
        ahead->next_key = next_tile(ahead->keys, ahead->next_key + TILE_KEYS, TILE_KEYS);
    }
    for (uint n = first; n < ahead->found; n++) {
        const tile *t = &ahead->ring.tiles[n % RING_TILES];
        prefetch_line(t->k[0]);
        prefetch_line(t->v[0]);
    }
    for (uint n = first; n < ahead->found; n++) {
        const tile *t = &ahead->ring.tiles[n % RING_TILES];
        prefetch_line(t->k[TILE_KEYS - 1] + BYTES_OF(OPERAND_K) - 1);
        prefetch_line(t->v[TILE_KEYS - 1] + BYTES_OF(OPERAND_V) - 1);
    }
}

/* For the walk of next_tile from `begin` to `end`. */
INLINE void start_lookahead(lookahead *ahead, key_ranges keys, int begin, int end) {
    ahead->keys = keys;
    ahead->next_key = begin;
    ahead->end_key = end;
    ahead->found = ahead->taken = 0;
}

/* Returns the walk's next tile, and sets `pace` for `work` units of work on it. */
INLINE tile *take_tile(const work *w, lookahead *ahead, int work, pacer *pace) {
    if (ahead->found - ahead->taken <= FURTHEST_TILES && ahead->next_key < ahead->end_key)
        find_batch(w, ahead);
    const int rows = 2 * TILE_DEPTH * LINE_BYTES / (BYTES_OF(OPERAND_K) + BYTES_OF(OPERAND_V));
    const uint first = ahead->taken * TILE_STARTS + clamp(rows, TILE_KEYS, FURTHEST_TILES * TILE_STARTS);
    const pacer fresh = {ahead->ring.starts, first, min(first + TILE_STARTS, ahead->found * TILE_STARTS), 0,
                         work};
    *pace = fresh;
    return &ahead->ring.tiles[ahead->taken++ % RING_TILES];
}

INLINE void keep_pace(pacer *pace, int work) {
    pace->credit += work * TILE_STARTS;
    NO_UNROLL
    for (; pace->credit > 0 && pace->next < pace->end; pace->credit -= pace->work, pace->next++)
        prefetch_row(pace->next / TILE_KEYS % 2 ? OPERAND_V : OPERAND_K,
                     pace->starts[pace->next % (RING_TILES * TILE_STARTS)]);
}
