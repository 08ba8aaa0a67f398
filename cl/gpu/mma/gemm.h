/* The two products of attention on a matrix unit, between a work-group's own rows and a tile of others. */
#ifndef CLATTN_GPU_MMA_GEMM_H
#define CLATTN_GPU_MMA_GEMM_H

#include "cl/gpu/mma/layout.h"

#include "cl/gpu/tile_copy.h"

/* The columns of a tile that holds whole rows, and the fragments of them that one subgroup multiplies. */
#define PADDED_DIM(tensor) ROUND_UP(DIM_OF(tensor), 16 * DEPTH_MEMBERS)
#define DEPTH_FRAGMENTS(tensor) (PADDED_DIM(tensor) / 16 / DEPTH_MEMBERS)

#define TILE_CHUNKS(rows, columns) ((rows)*TILE_PITCH(columns) / 8)
#define LOCAL_TILE(name, rows, columns)                                                                      \
    local uint4 name##_chunks[TILE_CHUNKS(rows, columns)] __attribute__((aligned(128)));                     \
    const local_tile name = {(local ushort *)name##_chunks, columns}

/* The tile that mma_pv sums is transposed for some units. */
#define SUMMED_ROWS (VALUES_TRANSPOSED ? SLICE_DIM : TILE_KEYS)
#define SUMMED_COLUMNS (VALUES_TRANSPOSED ? TILE_KEYS : SLICE_DIM)

#ifdef EMULATED
#define SCRATCH_WORDS (GROUP_ITEMS * (A_WORDS + B_WORDS))
#define EMULATION_SCRATCH(name) local uint name[SCRATCH_WORDS] __attribute__((aligned(32)))
#else
#define SCRATCH_WORDS 0
#define EMULATION_SCRATCH(name) local uint *const name = 0
#endif

INLINE tile_copy copy_of_rows(local_tile to, int tensor, int rows, held_chunks held) {
    const tile_copy c = {to, tensor, rows, PADDED_DIM(tensor), false, 0, held};
    return c;
}

INLINE tile_copy copy_for_summing(const work *w, local_tile to, int tensor, held_chunks held) {
    const tile_copy c = {to, tensor, TILE_KEYS, SLICE_DIM, VALUES_TRANSPOSED, w->slice * SLICE_DIM, held};
    return c;
}

/* They stay in `tile`, or else pass through it, TILE_KEYS at a time, into `fragments`. */
typedef struct own_rows {
    int tensor;
    bool stay_local;
    local_tile tile;
    query_fragment (*fragments)[ROW_FRAGMENTS];
} own_rows;

/* Intel's compiler would otherwise keep the address of every fragment in a register. */
INLINE own_rows rows_tied_to(own_rows own, int tile) {
    own.tile.elements += tied_to(0, tile);
    return own;
}

INLINE int depth_of_fragment(int tensor, int d) {
    return 16 * ((DEPTH_MEMBERS > 1 ? team_member(item_id()) : 0) * DEPTH_FRAGMENTS(tensor) + d);
}

/* `keys` are those that may be read, if the rows are keys. If they stay local, a barrier must follow. */
INLINE void read_own_rows(const work *w, own_rows own, key_ranges keys, emulation_scratch scratch) {
    held_chunks held;
    const tile_copy copy = copy_of_rows(own.tile, own.tensor, own.stay_local ? TILE_ROWS : TILE_KEYS, held);
    EACH(pass, DIVIDE_UP(TILE_ROWS, copy.rows)) {
        start_copy(w, copy, keys, w->first_row + pass * copy.rows);
        finish_copy(w, copy, 0);
        if (own.stay_local)
            continue;
        group_barrier();
        EACH(d, DEPTH_FRAGMENTS(own.tensor))
            EACH(m, ROW_FRAGMENTS) {
                const query_fragment f = load_queries(own.tile, (uint)fragment_row(m) % TILE_KEYS,
                                                      depth_of_fragment(own.tensor, d), scratch);
                if (pass == 0 || (uint)fragment_row(m) / TILE_KEYS == pass)
                    own.fragments[d][m] = f;
            }
        group_barrier();
    }
}

typedef float item_pairs[ITEM_ROWS][ITEM_KEYS];

/* S = Q K', or in a team this subgroup's part of it. */
INLINE void mma_qk(item_pairs dots, own_rows own, local_tile others, emulation_scratch scratch) {
    EACH(r, ITEM_ROWS)
        EACH(n, ITEM_KEYS)
            dots[r][n] = 0;
    EACH(d, DEPTH_FRAGMENTS(own.tensor)) {
        const int depth = depth_of_fragment(own.tensor, d);
        query_fragment rows[ROW_FRAGMENTS];
        EACH(m, ROW_FRAGMENTS)
            rows[m] = own.stay_local ? load_queries(own.tile, fragment_row(m), depth, scratch)
                                     : own.fragments[d][m];
        EACH(n, MEMBER_KEYS / 16) {
            const column_fragment keys =
                load_keys(others, first_key_of_member(subgroup_item()) + 16 * n, depth, scratch);
            EACH(m, ROW_FRAGMENTS)
                multiply_fragments(&dots[m * LANE_ROWS][n * LANE_COLUMNS], ITEM_KEYS, rows[m], keys, scratch);
        }
    }
    EACH(r, ITEM_ROWS)
        EACH(n, ITEM_KEYS / C_FLOATS)
            pin(dots[r][n * C_FLOATS]);
}

/* O += P V over 16 keys, where `acc` has ITEM_ROWS rows of ITEM_VALUES. */
INLINE void add_values(float *acc, const query_fragment *weights, local_tile summed, int key,
                       emulation_scratch scratch) {
    if (KEY_MEMBERS > 1)
        keep_order();
    EACH(n, MEMBER_COLUMNS / 16) {
        const column_fragment values =
            load_values(summed, key, team_member(subgroup_item()) * MEMBER_COLUMNS + 16 * n, scratch);
        EACH(m, ROW_FRAGMENTS)
            multiply_fragments(acc + m * LANE_ROWS * ITEM_VALUES + n * LANE_COLUMNS, ITEM_VALUES, weights[m],
                               values, scratch);
    }
}

/* The same over this subgroup's keys. If they are not all, it leaves their weights in `shared`. */
INLINE void mma_pv(float *acc, item_pairs weights, local_tile summed, local_tile shared,
                   emulation_scratch scratch) {
    EACH(n, MEMBER_KEYS / 16) {
        const int key = first_key_of_member(subgroup_item()) + 16 * n;
        query_fragment packed[ROW_FRAGMENTS];
        EACH(m, ROW_FRAGMENTS) {
            packed[m] = pack_weights(&weights[m * LANE_ROWS][n * LANE_COLUMNS], ITEM_KEYS, scratch);
            if (KEY_MEMBERS > 1)
                store_queries(shared, fragment_row(m), key, packed[m]);
        }
        add_values(acc, packed, summed, key, scratch);
    }
}

/* After a barrier, the same over the keys of the team's other members. */
INLINE void mma_shared_pv(float *acc, local_tile summed, local_tile shared, emulation_scratch scratch) {
    EACH(n, (TILE_KEYS - MEMBER_KEYS) / 16) {
        const int key = (uint)(first_key_of_member(subgroup_item()) + MEMBER_KEYS + 16 * n) % TILE_KEYS;
        query_fragment packed[ROW_FRAGMENTS];
        EACH(m, ROW_FRAGMENTS)
            packed[m] = load_queries(shared, fragment_row(m), key, scratch);
        add_values(acc, packed, summed, key, scratch);
    }
}

#endif
