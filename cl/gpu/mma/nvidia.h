/* NVIDIA's mma.sync, from sm_80. Layouts: PTX ISA, "Matrix Fragments for mma.m16n8k16 with floating point
 * type" and "Warp-level matrix load instruction: ldmatrix". */
#ifndef CLATTN_GPU_MMA_NVIDIA_H
#define CLATTN_GPU_MMA_NVIDIA_H

#include "cl/gpu/mma/fragments.h"

#define A_WORDS 4
#define B_WORDS 2
#define C_FLOATS 4

INLINE int2 a_place(int lane, int e) {
    return (int2)(lane / 4 + (e & 2) * 4, lane % 4 * 2 + (e & 1) + (e & 4) * 2);
}

INLINE int2 b_place(int lane, int e) {
    return (int2)(lane / 4, lane % 4 * 2 + (e & 1) + (e & 2) * 4);
}

INLINE int2 c_place(int lane, int e) {
    return (int2)(lane / 4 + (e & 2) * 4, lane % 4 * 2 + (e & 1));
}

#ifndef EMULATED

#if COMPUTE_TYPE == TYPE_F16
#define MMA "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
#else
#define MMA "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"
#endif

INLINE void instruction(float *c, const uint *a, const uint *b, emulation_scratch scratch) {
    __asm__ volatile(MMA " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
                     : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

#define LDMATRIX(modifier)                                                                                   \
    __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4" modifier ".shared.b16 {%0, %1, %2, %3}, [%4];"          \
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])                        \
                     : "r"((uint)(size_t)t.elements + 2 * index)                                             \
                     : "memory")

INLINE void load_matrices(uint *words, local_tile t, uint index, bool transposed, emulation_scratch scratch) {
    if (transposed)
        LDMATRIX(".trans");
    else
        LDMATRIX("");
}

/* Global memory can be copied to local memory without passing through registers. */
#define COPIES_IN_BACKGROUND

INLINE void start_background_copy(local ushort *to, global const uchar *from, bool needed) {
    __asm__ volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"((uint)(size_t)to),
                     "l"(from), "r"(needed ? 16 : 0)
                     : "memory");
}

INLINE void await_background_copies(void) {
    __asm__ volatile("cp.async.wait_all;" ::: "memory");
}

#else

/* Four matrices of 8 x 8: lane 8 m + r says where row r of matrix m starts, and each lane gets two neighbours
 * of each. */
INLINE void load_matrices(uint *words, local_tile t, uint index, bool transposed, emulation_scratch scratch) {
    group_barrier();
    scratch[item_id()] = index;
    group_barrier();
    local const uint *starts = scratch + item_id() - lane_id();
    const int outer = lane_id() / 4, inner = lane_id() % 4 * 2;
    EACH(m, 4) {
        const ushort low = transposed ? t.elements[starts[8 * m + inner] + outer]
                                      : t.elements[starts[8 * m + outer] + inner];
        const ushort high = transposed ? t.elements[starts[8 * m + inner + 1] + outer]
                                       : t.elements[starts[8 * m + outer] + inner + 1];
        words[m] = upsample(high, low);
    }
}

#endif

/* Queries are the rows of A, and 16 columns take two instructions. */
#define LANE_ROWS 2
#define LANE_COLUMNS 4
#define KEY_RUN 2
#define ROW_PEERS 3
#define VALUES_PAIRED 1
#define VALUES_TRANSPOSED 0

struct query_fragment {
    uint words[4];
};

struct column_fragment {
    uint words[4];
};

INLINE int lane_row(uint lane, int r) {
    return lane / 4 + 8 * r;
}

INLINE int lane_column(uint lane, int n) {
    return lane % 4 * 2 + (n / 2 * 8 + n % 2);
}

INLINE query_fragment load_queries(local_tile q, int row, int d, emulation_scratch scratch) {
    query_fragment f;
    load_matrices(f.words, q, tile_index(q, lane_id() % 16, lane_id() / 16 * 8) + tile_index(q, row, d),
                  false, scratch);
    return f;
}

INLINE void store_queries(local_tile q, int row, int d, query_fragment f) {
    EACH(n, 4)
        *(local uint *)tile_at(q, row + lane_row(lane_id(), n % 2), d + lane_column(lane_id(), n / 2 * 2)) =
            f.words[n];
}

INLINE column_fragment load_keys(local_tile k, int key, int d, emulation_scratch scratch) {
    column_fragment f;
    load_matrices(f.words, k,
                  tile_index(k, lane_id() % 8 + lane_id() / 16 * 8, lane_id() & 8) + tile_index(k, key, d),
                  false, scratch);
    return f;
}

INLINE column_fragment load_values(local_tile v, int key, int d, emulation_scratch scratch) {
    column_fragment f;
    load_matrices(f.words, v, tile_index(v, lane_id() % 16, lane_id() / 16 * 8) + tile_index(v, key, d), true,
                  scratch);
    return f;
}

INLINE query_fragment pack_weights(const float *weights, int pitch, emulation_scratch scratch) {
    query_fragment f;
    EACH(n, 4) {
        const float *pair = weights + n % 2 * pitch + n / 2 * 2;
        f.words[n] = pack_pair(COMPUTE_TYPE, pair[0], pair[1]);
    }
    return f;
}

INLINE void multiply_fragments(float *results, int pitch, query_fragment queries, column_fragment columns,
                               emulation_scratch scratch) {
    EACH(side, 2) {
        float c[C_FLOATS];
        EACH(e, C_FLOATS)
            c[e] = results[e / 2 * pitch + 2 * side + e % 2];
        instruction(c, queries.words, columns.words + 2 * side, scratch);
        EACH(e, C_FLOATS)
            results[e / 2 * pitch + 2 * side + e % 2] = c[e];
    }
}

#endif
