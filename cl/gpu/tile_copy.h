/* Copying 16-bit tiles of Q, K or V to local memory, in chunks of 16 bytes, with zeros where nothing may be
 * read. A copy is started before a product and finished after it, and a barrier follows. */
#ifndef CLATTN_GPU_TILE_COPY_H
#define CLATTN_GPU_TILE_COPY_H

#include "cl/gpu/mma/instruction.h"

#include "cl/common/block_mask.h"

#define PADDED_HEAD_DIM ROUND_UP(HEAD_DIM, 16)
#define ROW_CHUNKS(tensor) (((tensor) == OPERAND_V ? SLICE_DIM : PADDED_HEAD_DIM) / 8)

/* A transposed tile takes two keys at a time, so that each word holds both. Neighbouring work-items then take
 * neighbouring keys, which keeps their stores in different banks. Otherwise they take neighbouring chunks. */
#define TRANSPOSES(tensor) ((tensor) == OPERAND_V && VALUES_TRANSPOSED)
#define ROWS_AT_ONCE(tensor) (TRANSPOSES(tensor) ? 2 : 1)
#define PLACES(tensor, rows) ((rows) / ROWS_AT_ONCE(tensor) * ROW_CHUNKS(tensor))
#define COPY_ROUNDS(tensor, rows) DIVIDE_UP(PLACES(tensor, rows), GROUP_ITEMS)

/* Large tiles go to local memory at once: registers could not hold them. */
#define MOST_HELD_CHUNKS 8

typedef struct tile_copy {
    local_tile to;
    int tensor, rows;
    uint4 *held; /* apart, so that compilers see the other fields as constants */
    uint item;   /* set by each function below */
} tile_copy;

/* The (column, row) where this work-item's chunk starts in one round. */
INLINE int2 chunk_place(tile_copy c, int round) {
    const uint minor = TRANSPOSES(c.tensor) ? c.rows / 2 : ROW_CHUNKS(c.tensor);
    const uint index = GROUP_ITEMS % minor == 0 ? c.item : c.item + round * GROUP_ITEMS;
    const uint major = index / minor + (GROUP_ITEMS % minor == 0 ? round * (GROUP_ITEMS / minor) : 0);
    return TRANSPOSES(c.tensor) ? (int2)(8 * major, 2 * (index % minor)) : (int2)(8 * (index % minor), major);
}

INLINE bool has_place(tile_copy c, int round) {
    return (round + 1) * GROUP_ITEMS <= PLACES(c.tensor, c.rows) ||
           c.item + round * GROUP_ITEMS < PLACES(c.tensor, c.rows);
}

INLINE int source_column(const work *w, tile_copy c, int2 place) {
    return place.x + (c.tensor == OPERAND_V ? w->slice * SLICE_DIM : 0);
}

BRANCHING void store_chunks(tile_copy c, int2 place, const uint4 *chunks) {
    if (!TRANSPOSES(c.tensor)) {
        *(local uint4 *)tile_at(c.to, place.y, place.x) = chunks[0];
        return;
    }
    uint first[4], second[4];
    vstore4(chunks[0], 0, first);
    vstore4(chunks[1], 0, second);
    EACH(n, 4) {
        *(local uint *)tile_at(c.to, place.x + 2 * n, place.y) = (first[n] & 0xffff) | second[n] << 16;
        *(local uint *)tile_at(c.to, place.x + 2 * n + 1, place.y) =
            first[n] >> 16 | (second[n] & 0xffff0000);
    }
}

/* Any other type is rounded to the unit's on its way. */
INLINE uint4 load_any_chunk(const work *w, int tensor, int index, int d) {
    global const uchar *row = input_row(w, tensor, index);
    if (TYPE_OF(tensor) != COMPUTE_TYPE) {
        const float8 x = load_float8(tensor, row, d, takes_wide_loads(w, tensor, 8));
        return (uint4)(pack_pair(COMPUTE_TYPE, x.s0, x.s1), pack_pair(COMPUTE_TYPE, x.s2, x.s3),
                       pack_pair(COMPUTE_TYPE, x.s4, x.s5), pack_pair(COMPUTE_TYPE, x.s6, x.s7));
    }
    return as_uint4(load_bits8(row, d, DIM_OF(tensor), takes_wide_loads(w, tensor, 8)));
}

BRANCHING uint4 load_checked_chunk(const work *w, int tensor, int index, int d) {
    const ushort8 bits = as_ushort8(load_any_chunk(w, tensor, index, d));
    const ushort8 exponent = (ushort8)(COMPUTE_TYPE == TYPE_F16 ? 0x7c00 : 0x7f80);
    const bool suspect = tensor == OPERAND_V && dense_given(w) && any((bits & exponent) == exponent);
    return suspect && !tile_sees(w, index) ? 0 : as_uint4(bits);
}

/* For rows of any alignment or type, and for values that need a look. */
INLINE void copy_at_once(const work *w, tile_copy c, key_ranges keys, int first) {
    NO_UNROLL
    for (int round = 0; round < COPY_ROUNDS(c.tensor, c.rows) && has_place(c, round); round++) {
        const int2 place = chunk_place(c, round);
        const int d = source_column(w, c, place);
        uint4 chunks[2];
        EACH(n, ROWS_AT_ONCE(c.tensor)) {
            const int index = first + place.y + n;
            chunks[n] = d < DIM_OF(c.tensor) && is_needed(w, c.tensor, keys, index)
                            ? load_checked_chunk(w, c.tensor, index, d)
                            : 0;
        }
        store_chunks(c, place, chunks);
    }
}

BRANCHING bool is_deferred(const work *w, tile_copy c, int first) {
#ifndef COPIES_IN_BACKGROUND
    if (COPY_ROUNDS(c.tensor, c.rows) * ROWS_AT_ONCE(c.tensor) > MOST_HELD_CHUNKS)
        return false;
#endif
    if (DECODES && c.tensor == OPERAND_Q) /* whose rows are no fixed stride apart */
        return false;
    return TYPE_OF(c.tensor) == COMPUTE_TYPE && takes_wide_loads(w, c.tensor, 8) &&
           !(c.tensor == OPERAND_V && is_mixed(w, first));
}

INLINE void request_chunks(const work *w, tile_copy c, key_ranges keys, int first, bool all_needed) {
    const bool scattered = KEYS_MAY_SCATTER && c.tensor != OPERAND_Q;
    const int2 start = chunk_place(c, 0);
    const key_ranges own = counted_from(rows_needed(w, c.tensor, keys), first + start.y);
    global const uchar *origin =
        scattered ? start_of(w, c.tensor)
                  : input_row(w, c.tensor, first + start.y) + 2 * source_column(w, c, start);
    EACH(round, COPY_ROUNDS(c.tensor, c.rows))
        EACH(n, ROWS_AT_ONCE(c.tensor)) {
            const int2 place = chunk_place(c, round);
            const int down = place.y + n - start.y;
            const bool in_row = DIM_OF(c.tensor) % (8 * ROW_CHUNKS(c.tensor)) == 0 ||
                                source_column(w, c, place) < DIM_OF(c.tensor);
            const bool needed = in_row && has_place(c, round) && (all_needed || SEES(own, down));
            global const uchar *from = origin;
            if (!scattered)
                from += down * (long)row_stride(w, c.tensor) + 2 * (place.x - start.x);
            else if (needed)
                from = key_row(w, c.tensor, first + place.y + n) + 2 * source_column(w, c, place);
#ifdef COPIES_IN_BACKGROUND
            if (has_place(c, round))
                start_background_copy(tile_at(c.to, place.y, place.x), from, needed);
#else
            c.held[(round * ROWS_AT_ONCE(c.tensor) + n) % MOST_HELD_CHUNKS] =
                needed ? *(global const uint4 *)from : 0;
#endif
        }
}

/* Starts copying the rows from `first`. Nobody may be reading the tile. */
INLINE void start_copy(const work *w, tile_copy c, key_ranges keys, int first) {
    c.item = fresh_item_id(first);
    if (!is_deferred(w, c, first))
        copy_at_once(w, c, keys, first);
    else if (c.tensor != OPERAND_Q && covers(keys, first, first + c.rows))
        request_chunks(w, c, keys, first, true);
    else
        request_chunks(w, c, keys, first, false);
}

INLINE void finish_copy(const work *w, tile_copy c, int first) {
#ifdef COPIES_IN_BACKGROUND
    await_background_copies();
#else
    c.item = fresh_item_id(first);
    if (is_deferred(w, c, first)) {
        EACH(round, COPY_ROUNDS(c.tensor, c.rows)) {
            if (has_place(c, round))
                store_chunks(c, chunk_place(c, round),
                             &c.held[round * ROWS_AT_ONCE(c.tensor) % MOST_HELD_CHUNKS]);
        }
    }
#endif
}

#endif
