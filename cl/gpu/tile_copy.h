/* Copying a tile of a tensor to local memory, in chunks, with zeros where nothing may be read. A copy is
 * started before a product and finished after it, and a barrier follows.
 *
 * The work-items form a grid that moves over the tile in rounds, first down and then across. So all of a
 * work-item's chunks lie at constant offsets from its first. */
#ifndef CLATTN_GPU_TILE_COPY_H
#define CLATTN_GPU_TILE_COPY_H

#include "cl/gpu/mma/chunk.h"

#include "cl/common/dense_mask.h"

/* Larger tiles go to local memory at once: registers could not hold them. */
#define MOST_HELD_CHUNKS 10
typedef fetched_chunk held_chunks[MOST_HELD_CHUNKS];

typedef struct tile_copy {
    local_tile to;
    int tensor, rows, columns; /* constants */
    bool transposes;           /* a constant too */
    int first_column;          /* of the tensor: a multiple of 16 */
    fetched_chunk *held;       /* apart, so that compilers see the other fields as constants */
    uint item;                 /* set by each function below */
} tile_copy;

#define LOWEST_BIT(n) ((n) & -(n))

/* A transposed tile takes two rows at a time, so that each word holds both. Neighbouring work-items then take
 * neighbouring rows, which keeps their stores in different banks. Otherwise they take neighbouring chunks:
 * two at a time if those share a block's scale and every work-item still has some. */
#define ROWS_AT_ONCE(c) ((c).transposes ? 2 : 1)
#if IN_BLOCKS(K_TYPE) || IN_BLOCKS(V_TYPE)
#define SHARES_SCALES(c)                                                                                     \
    (!(c).transposes && IN_BLOCKS(TYPE_OF((c).tensor)) && (c).rows * (c).columns % (16 * GROUP_ITEMS) == 0)
#else
#define SHARES_SCALES(c) 0 /* every use of the grid repeats it, which slows compilers and Oclgrind */
#endif
#define COLUMNS_AT_ONCE(c) (SHARES_SCALES(c) ? 16 : 8)
#define CHUNKS_AT_ONCE(c) (ROWS_AT_ONCE(c) * COLUMNS_AT_ONCE(c) / 8)
#define GRID_ACROSS(c)                                                                                       \
    ((c).transposes ? GROUP_ITEMS / LOWEST_BIT((c).rows / 2 | GROUP_ITEMS)                                   \
                    : MAX_OF(LOWEST_BIT((c).columns / COLUMNS_AT_ONCE(c) | GROUP_ITEMS),                     \
                             GROUP_ITEMS / LOWEST_BIT((c).rows | GROUP_ITEMS)))
#define GRID_ROWS(c) (GROUP_ITEMS / GRID_ACROSS(c) * ROWS_AT_ONCE(c))
#define ROUNDS_DOWN(c) ((c).rows / GRID_ROWS(c) + ((c).rows % GRID_ROWS(c) != 0))
#define COPY_ROUNDS(c) (ROUNDS_DOWN(c) * DIVIDE_UP((c).columns / COLUMNS_AT_ONCE(c), GRID_ACROSS(c)))

/* The (column, row) of this work-item's first chunk, and from there to that of any round. */
INLINE int2 first_place(tile_copy c) {
    const uint across = GRID_ACROSS(c), down = GROUP_ITEMS / across;
    return c.transposes ? (int2)(c.item / down * 8, c.item % down * 2)
                        : (int2)(c.item % across * COLUMNS_AT_ONCE(c), c.item / across);
}

INLINE int2 round_offset(tile_copy c, int round) {
    return (int2)(round / ROUNDS_DOWN(c) * GRID_ACROSS(c) * COLUMNS_AT_ONCE(c),
                  round % ROUNDS_DOWN(c) * GRID_ROWS(c));
}

INLINE int2 chunk_place(tile_copy c, int round) {
    return first_place(c) + round_offset(c, round);
}

/* From the first of the chunks that a work-item takes at once to the nth. */
INLINE int2 chunk_offset(tile_copy c, int n) {
    return c.transposes ? (int2)(0, n) : (int2)(8 * n, 0);
}

INLINE bool has_place(tile_copy c, int round) {
    const int2 offset = round_offset(c, round), place = chunk_place(c, round);
    return (offset.x + GRID_ACROSS(c) * COLUMNS_AT_ONCE(c) <= c.columns || place.x < c.columns) &&
           (offset.y + GRID_ROWS(c) <= c.rows || place.y < c.rows);
}

INLINE bool has_column(tile_copy c, int d) {
    return (VALUE_SLICES == 1 && c.columns == DIM_OF(c.tensor)) || d < DIM_OF(c.tensor);
}

INLINE local ushort *element_at(tile_copy c, int row, int column) {
    return c.transposes ? tile_at(c.to, column, row) : tile_at(c.to, row, column);
}

BRANCHING void store_chunks(tile_copy c, int2 place, const uint4 *chunks) {
    if (!c.transposes) {
        EACH(n, CHUNKS_AT_ONCE(c))
            ((local uint4 *)element_at(c, place.y, place.x))[n] = chunks[n];
        return;
    }
    uint first[4], second[4];
    vstore4(chunks[0], 0, first);
    vstore4(chunks[1], 0, second);
    EACH(n, 4) {
        ushort2 even = as_ushort2(first[n]), odd = as_ushort2(second[n]);
        even.y = odd.x;
        odd.x = as_ushort2(first[n]).y;
        *(local uint *)element_at(c, place.y, place.x + 2 * n) = as_uint(even);
        *(local uint *)element_at(c, place.y, place.x + 2 * n + 1) = as_uint(odd);
    }
}

/* For rows of any alignment or type. */
INLINE void copy_at_once(const work *w, tile_copy c, key_ranges keys, int first) {
    NO_UNROLL
    for (int round = 0; round < COPY_ROUNDS(c); round++) {
        const int2 place = chunk_place(c, round);
        if (!has_place(c, round))
            continue;
        uint4 chunks[2];
        EACH(n, CHUNKS_AT_ONCE(c)) {
            const int2 at = place + chunk_offset(c, n);
            const int d = c.first_column + at.x, index = first + at.y;
            chunks[n] = has_column(c, d) && is_needed(w, c.tensor, keys, index)
                            ? load_chunk(w, c.tensor, input_row(w, c.tensor, index), d)
                            : 0;
        }
        store_chunks(c, place, chunks);
    }
}

#ifdef COPIES_IN_BACKGROUND
#define IN_BACKGROUND(c) (TYPE_OF((c).tensor) == COMPUTE_TYPE)
#else
#define IN_BACKGROUND(c) false
#endif

INLINE bool is_deferred(const work *w, tile_copy c) {
    if (!IN_BACKGROUND(c) && COPY_ROUNDS(c) * CHUNKS_AT_ONCE(c) > MOST_HELD_CHUNKS)
        return false;
    /* Beside the code for blocks, Intel's compiler may put the held queries in memory. */
    if (ON_DPAS && !IS_KV(c.tensor) && (IN_BLOCKS(K_TYPE) || IN_BLOCKS(V_TYPE)))
        return false;
    /* Packed heads' queries are no fixed stride apart. */
    return (IS_KV(c.tensor) || !DECODES) && can_fetch_chunks(w, c.tensor);
}

INLINE fetched_chunk *held_chunk(tile_copy c, int round, int n) {
    return &c.held[(round * CHUNKS_AT_ONCE(c) + n) % MOST_HELD_CHUNKS];
}

/* One lookup in the page table serves a run of this many keys, where the pages hold whole runs. */
#define PAGE_RUN(c) (16 % GRID_ROWS(c) == 0 || GRID_ROWS(c) % 16 == 0 ? 16 : 1)

INLINE bool lies_in_runs(const work *w, tile_copy c) {
    if (WITH_PAGES && given(w, OPERAND_PAGES))
        return w->args.page_size.value % PAGE_RUN(c) == 0;
    return !(WITH_RING && w->args.ring_turn.value);
}

/* A `whole` tile lies in runs, and all its rows are needed. */
INLINE void request_chunks(const work *w, tile_copy c, key_ranges keys, int first, bool whole) {
    const int type = TYPE_OF(c.tensor);
    const bool scatters = KEYS_MAY_SCATTER && IS_KV(c.tensor);
    const int2 start = first_place(c);
    const key_ranges own = counted_from(rows_needed(w, c.tensor, keys), first + start.y);
    global const uchar *run = 0;
    EACH(step, ROUNDS_DOWN(c))
        EACH(n, ROWS_AT_ONCE(c)) {
            const int down = step * GRID_ROWS(c) + n, in_run = !scatters ? down
                                                               : whole   ? down % PAGE_RUN(c)
                                                                         : 0;
            const bool needed =
                (c.rows % GRID_ROWS(c) == 0 || start.y + down < c.rows) && (whole || SEES(own, down));
            if (in_run == 0 && (needed || !scatters))
                run = input_row(w, c.tensor, first + start.y + down);
            EACH(across, COPY_ROUNDS(c) / ROUNDS_DOWN(c)) {
                const int round = across * ROUNDS_DOWN(c) + step;
                const int2 place = chunk_place(c, round);
                const int d = c.first_column + place.x;
                const bool wanted = needed && has_place(c, round) && has_column(c, d);
                global const uchar *from = block_of(type, run + in_run * (long)row_stride(w, c.tensor), d);
                const fetched_chunk zeros = {0, 0};
                fetched_chunk *held = held_chunk(c, round, n);
                if (!IN_BACKGROUND(c))
                    *held = wanted ? fetch_chunk(type, from, d) : zeros;
                if (SHARES_SCALES(c))
                    *held_chunk(c, round, 1) = wanted ? fetch_next_chunk(type, from, d, *held) : zeros;
#ifdef COPIES_IN_BACKGROUND
                if (IN_BACKGROUND(c) && has_place(c, round))
                    start_background_copy(element_at(c, place.y, place.x), from, wanted);
#endif
            }
        }
}

/* Starts copying the rows from `first`, a multiple of 16. Nobody may be reading the tile. */
INLINE void start_copy(const work *w, tile_copy c, key_ranges keys, int first) {
    c.item = fresh_item_id(first);
    if (!is_deferred(w, c))
        copy_at_once(w, c, keys, first);
    else if (IS_KV(c.tensor) && covers(keys, first, first + c.rows) && lies_in_runs(w, c))
        request_chunks(w, c, keys, first, true);
    else
        request_chunks(w, c, keys, first, false);
}

/* Returns a probe of this work-item's chunks, which costs nothing unless it is used. */
INLINE uint finish_copy(const work *w, tile_copy c, int first) {
    c.item = fresh_item_id(first);
#ifdef COPIES_IN_BACKGROUND
    if (IN_BACKGROUND(c))
        await_background_copies();
#endif
    if (!is_deferred(w, c))
        return ~0U;
    uint probe = 0;
    EACH(round, COPY_ROUNDS(c)) {
        const int2 place = chunk_place(c, round);
        if (!has_place(c, round))
            continue;
        uint4 chunks[2];
        EACH(n, CHUNKS_AT_ONCE(c)) {
            chunks[n] = IN_BACKGROUND(c) ? *(local const uint4 *)element_at(c, place.y, place.x)
                                         : convert_chunk(TYPE_OF(c.tensor), *held_chunk(c, round, n),
                                                         c.first_column + place.x + chunk_offset(c, n).x);
            probe = probe_chunk(probe, chunks[n]);
        }
        if (!IN_BACKGROUND(c))
            store_chunks(c, place, chunks);
    }
    return probe;
}

/* In place of both, where the rows are already in a tile that is not transposed, from its column `offset`. */
INLINE uint copy_from_tile(tile_copy c, local_tile from, int offset, int first) {
    c.item = fresh_item_id(first);
    uint probe = 0;
    EACH(round, COPY_ROUNDS(c)) {
        const int2 place = chunk_place(c, round);
        if (!has_place(c, round))
            continue;
        uint4 chunks[2];
        EACH(n, CHUNKS_AT_ONCE(c)) {
            const int2 at = place + chunk_offset(c, n);
            const int d = c.first_column + at.x;
            chunks[n] = has_column(c, d) ? *(local const uint4 *)tile_at(from, at.y, offset + d) : 0;
            probe = probe_chunk(probe, chunks[n]);
        }
        store_chunks(c, place, chunks);
    }
    return probe;
}

/* After a probe that is not 0, and before the barrier. See tile_sees. */
INLINE void zero_hidden_rows(const work *w, tile_copy c, int first) {
    c.item = fresh_item_id(first);
    NO_UNROLL
    for (int n = 0; n < COPY_ROUNDS(c) * CHUNKS_AT_ONCE(c); n++) {
        const int2 place = chunk_place(c, n / CHUNKS_AT_ONCE(c)) + chunk_offset(c, n % CHUNKS_AT_ONCE(c));
        if (!has_place(c, n / CHUNKS_AT_ONCE(c)))
            continue;
        bool finite = true;
        EACH(e, 8)
            finite &= is_finite_element(*element_at(c, place.y, place.x + e));
        if (finite || tile_sees(w, first + place.y))
            continue;
        EACH(e, 8)
            *element_at(c, place.y, place.x + e) = 0;
    }
}

#endif
