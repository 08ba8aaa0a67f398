/* Keeps a CPU's memory busy during a walk over tiles of keys. The rows of K and V are looked up well before
 * their turn, and prefetched in the order of their use, TILE_DEPTH cache lines ahead. They are asked for a
 * few at a time, since bursts are slower.
 *
 * A bundle's heads lie side by side, so the order of their use would jump about. Their rows are prefetched a
 * whole tile ahead, in the order of their addresses. */
#ifndef CLATTN_CPU_PREFETCH_DECODE_H
#define CLATTN_CPU_PREFETCH_DECODE_H

#include "cl/cpu/decode_walk.h"

/* Its K, and its V, take about one page of memory at most. */
#define SUITS_A_RUN(keys) (TILE_KEYS % (keys) == 0 && (keys)*KEY_BYTES <= 2 * 4608)

enum {
    KEY_BYTES = BYTES_OF(OPERAND_K) + BYTES_OF(OPERAND_V),
    /* A run is looked up as one, where it lies in order. Pages often hold only 16 keys. */
    RUN_KEYS = !WITH_PAGES && SUITS_A_RUN(32) ? 32
               : SUITS_A_RUN(16)              ? 16
                                              : 8,
    BATCH_TILES = TILE_KEYS < 32 ? 16 : 8,
    RING_TILES = 2 * BATCH_TILES,
    FURTHEST_TILES = 4,
    TILE_STARTS = 2 * TILE_KEYS,
    LARGEST_BUNDLE = TILE_ROWS / TALLEST_BLOCK(TILE_BLOCK)
};

/* Where each key's rows start. */
typedef struct tile {
    global const uchar *k[TILE_KEYS], *v[TILE_KEYS];
} tile;

typedef struct decode_prefetcher {
    union {
        tile tiles[RING_TILES];
        global const uchar *starts[RING_TILES * TILE_STARTS];
    } ring;
    walk_step steps[RING_TILES];
    decode_walk walk;
    bool has_ended;    /* the walk has no more tiles to find */
    int lead;          /* in rows of K and V */
    uint found, taken; /* tiles so far */

    /* The ring has only a bundle's first head. */
    int next_head;
    tile of_head, to_fetch;
    uchar2 order[LARGEST_BUNDLE * TILE_KEYS]; /* the (key, head) of a tile's rows, by address */
} decode_prefetcher;

/* Spreads a tile's worth of prefetches over the work on one tile. */
typedef struct pacer {
    global const uchar *const *starts;
    uint next, end;
    int credit, effort;
} pacer;

/* A step to another page, or round a ring, loses rows. */
INLINE bool lies_in_order(const work *w, int j) {
    return place_of(w, j + RUN_KEYS - 1).row == place_of(w, j).row + RUN_KEYS - 1;
}

/* Finds the rows of the run from key `first`. Keys that may not be read get those of `stand_in`. */
INLINE void find_run(const work *w, key_ranges keys, int first, int stand_in, global const uchar **k,
                     global const uchar **v) {
    if (covers(keys, first, first + RUN_KEYS) && lies_in_order(w, first)) {
        global const uchar *first_k = key_row(w, OPERAND_K, first), *first_v = key_row(w, OPERAND_V, first);
        EACH(n, RUN_KEYS) {
            k[n] = first_k + n * row_stride(w, OPERAND_K);
            v[n] = first_v + n * row_stride(w, OPERAND_V);
        }
        return;
    }
    NO_UNROLL
    for (int n = 0; n < RUN_KEYS; n++) {
        const int j = SEES(keys, first + n) ? first + n : stand_in;
        k[n] = key_row(w, OPERAND_K, j);
        v[n] = key_row(w, OPERAND_V, j);
    }
}

INLINE int bundle_of(const work *w) {
    return w->args.grid.bundle;
}

/* Prefetches one byte of one key of every run, in the tiles from `first`. */
INLINE void touch_runs(const decode_prefetcher *ahead, uint first, int key, int k_byte, int v_byte) {
    for (uint n = first; n < ahead->found; n++) {
        const tile *t = &ahead->ring.tiles[n % RING_TILES];
        EACH(run, TILE_KEYS / RUN_KEYS) {
            prefetch_line(t->k[run * RUN_KEYS + key] + k_byte);
            prefetch_line(t->v[run * RUN_KEYS + key] + v_byte);
        }
    }
}

OUT_OF_LINE void find_batch(const work *restrict w, decode_prefetcher *restrict ahead) {
    const uint first = ahead->found;
    const key_ranges keys = ahead->walk.keys.any;
    for (; ahead->found < first + BATCH_TILES; ahead->found++) {
        tile *t = &ahead->ring.tiles[ahead->found % RING_TILES];
        walk_step *step = &ahead->steps[ahead->found % RING_TILES];
        ahead->has_ended = !take_step(w, &ahead->walk, step);
        if (ahead->has_ended)
            break;
        const int j = step->first_key;
        NO_UNROLL
        for (int key = 0; key < TILE_KEYS; key += RUN_KEYS)
            find_run(w, keys, j + key, next_tile(keys, j, 1), t->k + key, t->v + key);
    }
    if (bundle_of(w) > 1)
        return;
    /* A core stands still while it translates the address of a new page of memory, but it translates several
     * at once. */
    if (WITH_PAGES)
        touch_runs(ahead, first, 0, 0, 0);
    touch_runs(ahead, first, RUN_KEYS - 1, BYTES_OF(OPERAND_K) - 1, BYTES_OF(OPERAND_V) - 1);
}

INLINE ulong head_stride(const work *w, int tensor) {
    return w->args.strides[tensor].along[HEAD_AXIS];
}

INLINE void order_bundle(const work *w, uchar2 *order) {
    const bool by_token = head_stride(w, OPERAND_K) < row_stride(w, OPERAND_K);
    NO_UNROLL
    for (int head = 0; head < bundle_of(w); head++) {
        NO_UNROLL
        for (int key = 0; key < TILE_KEYS; key++) {
            const int within = by_token ? 0 : key % RUN_KEYS;
            order[(key - within) * bundle_of(w) + head * (by_token ? 1 : RUN_KEYS) + within] =
                (uchar2)(key, head);
        }
    }
}

/* For a kernel that needs `stride` keys at a time. */
INLINE void start_prefetcher(const work *w, decode_prefetcher *ahead, decode_walk walk, int stride) {
    ahead->lead = clamp(2 * TILE_DEPTH * LINE_BYTES / KEY_BYTES, stride, FURTHEST_TILES * TILE_STARTS);
    ahead->walk = walk;
    ahead->has_ended = false;
    ahead->found = ahead->taken = ahead->next_head = 0;
    if (bundle_of(w) > 1)
        order_bundle(w, ahead->order);
}

/* Where the next tile lies, or null after the last. It comes before its take_tile. */
INLINE const walk_step *upcoming(const work *w, decode_prefetcher *ahead) {
    if (ahead->found - ahead->taken <= FURTHEST_TILES && !ahead->has_ended)
        find_batch(w, ahead);
    return ahead->taken < ahead->found ? &ahead->steps[ahead->taken % RING_TILES] : 0;
}

/* Each head's turn prefetches a share of the bundle's next tile. The first touches the pages of the one
 * after. */
OUT_OF_LINE void find_turn(const work *restrict w, decode_prefetcher *restrict ahead) {
    const ulong k_stride = head_stride(w, OPERAND_K), v_stride = head_stride(w, OPERAND_V);
    const uint last = ahead->found - 1;
    const tile *tiles = ahead->ring.tiles, *own = &tiles[ahead->taken % RING_TILES],
               *next = &tiles[min(ahead->taken + 1, last) % RING_TILES],
               *later = &tiles[min(ahead->taken + 2, last) % RING_TILES];
    const uchar2 *share = ahead->order + ahead->next_head * TILE_KEYS;
    NO_UNROLL
    for (int n = RUN_KEYS - 1; n < bundle_of(w) * TILE_KEYS && ahead->next_head == 0; n += RUN_KEYS) {
        const uchar2 at = ahead->order[n];
        prefetch_line(later->k[at.x] + at.y * k_stride);
        prefetch_line(later->v[at.x] + at.y * v_stride);
    }
    for (int key = 0; key < TILE_KEYS; key++) {
        ahead->of_head.k[key] = own->k[key] + ahead->next_head * k_stride;
        ahead->of_head.v[key] = own->v[key] + ahead->next_head * v_stride;
    }
    UNROLL_BY(4)
    for (int n = 0; n < TILE_KEYS; n++) {
        ahead->to_fetch.k[n] = next->k[share[n].x] + share[n].y * k_stride;
        ahead->to_fetch.v[n] = next->v[share[n].x] + share[n].y * v_stride;
    }
    ahead->next_head = ahead->next_head + 1 < bundle_of(w) ? ahead->next_head + 1 : 0;
    ahead->taken += ahead->next_head == 0;
}

/* Returns that tile for the bundle's next head, and sets `pace` for `effort` units of work on it. */
INLINE tile *take_tile(const work *w, decode_prefetcher *ahead, int effort, pacer *pace) {
    if (bundle_of(w) > 1) {
        find_turn(w, ahead);
        *pace = (pacer){(global const uchar *const *)&ahead->to_fetch, 0, TILE_STARTS, 0, effort};
        return &ahead->of_head;
    }
    const uint first = ahead->taken * TILE_STARTS + ahead->lead;
    *pace =
        (pacer){ahead->ring.starts, first, min(first + TILE_STARTS, ahead->found * TILE_STARTS), 0, effort};
    return &ahead->ring.tiles[ahead->taken++ % RING_TILES];
}

/* For K or V, which need not be a constant. */
INLINE void prefetch_row(int tensor, global const uchar *start) {
    EACH(line, DIVIDE_UP(MAX_OF(BYTES_OF(OPERAND_K), BYTES_OF(OPERAND_V)), LINE_BYTES))
        if (line * LINE_BYTES < BYTES_OF(tensor))
            PREFETCH_INTO(TILE_LEVEL, start + line * LINE_BYTES);
}

/* Goes before the work that it counts. After it, compilers delay the work and spill its operands. */
INLINE void keep_pace(pacer *pace, int effort) {
    pace->credit += effort * TILE_STARTS;
    NO_UNROLL
    for (; pace->credit > 0 && pace->next < pace->end; pace->credit -= pace->effort, pace->next++)
        prefetch_row(pace->next / TILE_KEYS % 2 ? OPERAND_V : OPERAND_K,
                     pace->starts[pace->next % (RING_TILES * TILE_STARTS)]);
}

#endif
