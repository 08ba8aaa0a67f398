/* Keeps a CPU's memory busy during a walk over tiles of keys. The rows of K and V are looked up well before
 * their turn, and prefetched in the order of their use, TILE_DEPTH cache lines ahead. They are asked for a
 * few at a time, since bursts are slower. Only a bundle's first tile is asked for at once.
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
    tile of_head;
    uchar2 order[LARGEST_BUNDLE * TILE_KEYS]; /* the (key, head) of a tile's rows, by address */
} decode_prefetcher;

/* Spreads a tile's worth of prefetches over the work on one tile. */
typedef struct pacer {
    global const uchar *const *starts;
    uint next, end;
    int credit, effort;

    /* Null, unless `starts` is a bundle's tile. `next` then counts along it, and takes K and V together. */
    const uchar2 *order;
    ulong k_stride, v_stride;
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

/* For K or V, which need not be a constant. */
INLINE void prefetch_row(int tensor, global const uchar *start) {
    EACH(line, DIVIDE_UP(MAX_OF(BYTES_OF(OPERAND_K), BYTES_OF(OPERAND_V)), LINE_BYTES))
        if (line * LINE_BYTES < BYTES_OF(tensor))
            PREFETCH_INTO(TILE_LEVEL, start + line * LINE_BYTES);
}

/* Goes before the work that it counts. After it, compilers delay the work and spill its operands. */
INLINE void keep_pace(pacer *pace, int effort) {
    pace->credit += effort * TILE_STARTS;
    if (pace->order) {
        NO_UNROLL
        for (; pace->credit > 0 && pace->next < pace->end; pace->credit -= 2 * pace->effort, pace->next++) {
            const uchar2 at = pace->order[pace->next];
            prefetch_row(OPERAND_K, pace->starts[at.x] + at.y * pace->k_stride);
            prefetch_row(OPERAND_V, pace->starts[TILE_KEYS + at.x] + at.y * pace->v_stride);
        }
        return;
    }
    NO_UNROLL
    for (; pace->credit > 0 && pace->next < pace->end; pace->credit -= pace->effort, pace->next++)
        prefetch_row(pace->next / TILE_KEYS % 2 ? OPERAND_V : OPERAND_K,
                     pace->starts[pace->next % (RING_TILES * TILE_STARTS)]);
}

/* For the rows [first, end) of a bundle's tile, in the order of their addresses. */
INLINE pacer pace_bundle(const work *w, const decode_prefetcher *ahead, uint tile, uint first, uint end,
                         int effort) {
    return (pacer){.starts = ahead->ring.starts + tile % RING_TILES * TILE_STARTS,
                   .next = first,
                   .end = end,
                   .effort = effort,
                   .order = ahead->order,
                   .k_stride = head_stride(w, OPERAND_K),
                   .v_stride = head_stride(w, OPERAND_V)};
}

/* Where the next tile lies, or null after the last. It comes before its take_tile. */
INLINE const walk_step *upcoming(const work *w, decode_prefetcher *ahead) {
    if (ahead->found - ahead->taken <= FURTHEST_TILES && !ahead->has_ended)
        find_batch(w, ahead);
    return ahead->taken < ahead->found ? &ahead->steps[ahead->taken % RING_TILES] : 0;
}

/* For a kernel that needs `stride` keys at a time. */
INLINE void start_prefetcher(const work *w, decode_prefetcher *ahead, decode_walk walk, int stride) {
    ahead->lead = clamp(2 * TILE_DEPTH * LINE_BYTES / KEY_BYTES, stride, FURTHEST_TILES * TILE_STARTS);
    ahead->walk = walk;
    ahead->has_ended = false;
    ahead->found = ahead->taken = ahead->next_head = 0;
    if (bundle_of(w) == 1 || !upcoming(w, ahead))
        return;
    order_bundle(w, ahead->order);
    pacer at_once = pace_bundle(w, ahead, 0, 0, bundle_of(w) * TILE_KEYS, 0);
    keep_pace(&at_once, 1);
}

/* As find_batch does for a lone head. */
OUT_OF_LINE void touch_bundle(const work *restrict w, const decode_prefetcher *restrict ahead, uint tile) {
    const struct tile *t = &ahead->ring.tiles[min(tile, ahead->found - 1) % RING_TILES];
    NO_UNROLL
    for (int n = RUN_KEYS - 1; n < bundle_of(w) * TILE_KEYS; n += RUN_KEYS) {
        const uchar2 at = ahead->order[n];
        prefetch_line(t->k[at.x] + at.y * head_stride(w, OPERAND_K));
        prefetch_line(t->v[at.x] + at.y * head_stride(w, OPERAND_V));
    }
}

/* Each head's turn prefetches a share of the bundle's next tile. */
INLINE tile *take_turn(const work *w, decode_prefetcher *ahead, int effort, pacer *pace) {
    const int head = ahead->next_head;
    const tile *first = &ahead->ring.tiles[ahead->taken % RING_TILES];
    if (WITH_PAGES && head == 0)
        touch_bundle(w, ahead, ahead->taken + 2);
    *pace = pace_bundle(w, ahead, min(ahead->taken + 1, ahead->found - 1), head * TILE_KEYS,
                        (head + 1) * TILE_KEYS, effort);
    for (int key = 0; key < TILE_KEYS; key++) {
        ahead->of_head.k[key] = first->k[key] + head * pace->k_stride;
        ahead->of_head.v[key] = first->v[key] + head * pace->v_stride;
    }
    ahead->next_head = head + 1 < bundle_of(w) ? head + 1 : 0;
    ahead->taken += ahead->next_head == 0;
    return &ahead->of_head;
}

/* Returns that tile for the bundle's next head, and sets `pace` for `effort` units of work on it. */
INLINE tile *take_tile(const work *w, decode_prefetcher *ahead, int effort, pacer *pace) {
    if (bundle_of(w) > 1)
        return take_turn(w, ahead, effort, pace);
    const uint first = ahead->taken * TILE_STARTS + ahead->lead;
    *pace =
        (pacer){ahead->ring.starts, first, min(first + TILE_STARTS, ahead->found * TILE_STARTS), 0, effort};
    return &ahead->ring.tiles[ahead->taken++ % RING_TILES];
}

#endif
