/* How the CPU kernels for many queries compute. A work-group is one work-item, with no barriers and no local
 * memory.
 *
 * Queries come in panels of TILE_VECTORS registers. A register's lanes run across queries, so the softmax
 * needs no horizontal step, and products broadcast single elements of K or V into a block of TILE_BLOCK x
 * TILE_VECTORS registers. Each tile of keys is converted to float once, into a compact buffer that serves
 * every panel. */
#include "cl/lib/softmax.h"
#include "cl/lib/summary.h"

#define PANEL_ROWS (TILE_VECTORS * LANES)
/* Whole blocks, and whole loads of eight. */
#define PADDED(dim) ROUND_UP(ROUND_UP(dim, TILE_BLOCK), 8)
/* An odd number of cache lines per row spreads a column over all the sets of the cache. */
#define STAGED_STRIDE(tensor) ((DIVIDE_UP(PADDED(DIM_OF(tensor)), 16) | 1) * 16)

#define EACH_VECTOR(v) EACH(v, TILE_VECTORS)
#define EACH_IN_BLOCK(n, v)                                                                                  \
    EACH(n, TILE_BLOCK)                                                                                      \
        EACH_VECTOR(v)

/* One value for each query of a panel. */
typedef union column {
    floatv vectors[TILE_VECTORS];
    float4 fours[PANEL_ROWS / 4];
    float rows[PANEL_ROWS];
} column;

typedef struct lane_ranges {
    intv kept_end, near_begin, near_end;
} lane_ranges;

typedef struct panel {
    column q[PADDED(HEAD_DIM)]; /* scaled */
    lane_ranges row_keys[TILE_VECTORS];
    tile_keys keys;
    int first_row;
} panel;

typedef struct staged_tile {
    float8 k[TILE_KEYS][STAGED_STRIDE(OPERAND_K) / 8], v[TILE_KEYS][STAGED_STRIDE(OPERAND_V) / 8];
} staged_tile;

/* The keys of a tile that one panel needs, and their rows of the staged tile. */
typedef struct key_run {
    int first, count;
    const float *k, *v;
} key_run;

/* Transposes the 4 x 4 matrices that the four vectors' low halves make, and their high halves. */
INLINE void transpose_halves(float8 x[4]) {
#define INTERLEAVE(a, b, e, f, g, h) (float8)(a.e, b.e, a.f, b.f, a.g, b.g, a.h, b.h)
    const float8 front02 = INTERLEAVE(x[0], x[2], s0, s1, s4, s5),
                 back02 = INTERLEAVE(x[0], x[2], s2, s3, s6, s7);
    const float8 front13 = INTERLEAVE(x[1], x[3], s0, s1, s4, s5),
                 back13 = INTERLEAVE(x[1], x[3], s2, s3, s6, s7);
    x[0] = INTERLEAVE(front02, front13, s0, s1, s4, s5);
    x[1] = INTERLEAVE(front02, front13, s2, s3, s6, s7);
    x[2] = INTERLEAVE(back02, back13, s0, s1, s4, s5);
    x[3] = INTERLEAVE(back02, back13, s2, s3, s6, s7);
}

/* Reads a panel's rows of Q or dout into columns, with zeros past the sequence's end. */
INLINE void load_columns(const work *w, int tensor, int first_row, float factor, column *columns) {
    NO_UNROLL
    for (int four = 0; four < PANEL_ROWS / 4; four++) {
        const int i = first_row + 4 * four, count = w->seq.q_len - i;
        global const uchar *first = query_row(w, tensor, i);
        const ulong stride = row_stride(w, tensor);
        NO_UNROLL
        for (int d = 0; d < DIM_OF(tensor); d += 8) {
            float8 x[4];
            EACH(r, 4) {
                prefetch_line(first + (r + 8) * stride + ROW_BYTES(Q_TYPE, d));
                x[r] = r < count ? load_padded8(Q_TYPE, first + r * stride, d, DIM_OF(tensor)) * factor : 0;
            }
            transpose_halves(x);
            EACH(e, 4) {
                columns[d + e].fours[four] = x[e].lo;
                columns[d + 4 + e].fours[four] = x[e].s4567;
            }
        }
    }
}

/* The reverse, for the output or dq. A row with a factor of 0 is 0, whatever its columns hold. */
INLINE void store_columns(const work *w, int tensor, int first_row, const column *factors,
                          const column *columns) {
    NO_UNROLL
    for (int four = 0; four < PANEL_ROWS / 4; four++) {
        const int i = first_row + 4 * four, count = w->seq.rows - i;
        global uchar *first = query_row(w, tensor, i);
        const ulong stride = row_stride(w, tensor);
        const float8 factor = join_fours(factors->fours[four], factors->fours[four]);
        NO_UNROLL
        for (int d = 0; d < DIM_OF(tensor) && count > 0; d += 8) {
            float8 x[4];
            EACH(e, 4)
                x[e] = factor == 0
                           ? 0
                           : factor * join_fours(columns[d + e].fours[four], columns[d + 4 + e].fours[four]);
            transpose_halves(x);
            EACH(r, 4) {
                if (r < count)
                    store_clipped8(Q_TYPE, first + r * stride, d, DIM_OF(tensor), x[r]);
            }
        }
    }
}

INLINE void clear_columns(column *columns, int count) {
    for (int d = 0; d < count; d++)
        EACH_VECTOR(v)
            columns[d].vectors[v] = 0;
}

INLINE void start_panel(const work *w, panel *p, int first_row, float dot_scale) {
    int kept_end[PANEL_ROWS], near_begin[PANEL_ROWS], near_end[PANEL_ROWS];
    NO_UNROLL
    for (int row = 0; row < PANEL_ROWS; row++) {
        const key_ranges keys = keys_of_query(&w->seq, first_row + row);
        kept_end[row] = keys.kept_end;
        near_begin[row] = keys.near_begin;
        near_end[row] = keys.near_end;
    }
    EACH_VECTOR(v) {
        p->row_keys[v].kept_end = VECTOR_OF(vload)(v, kept_end);
        p->row_keys[v].near_begin = VECTOR_OF(vload)(v, near_begin);
        p->row_keys[v].near_end = VECTOR_OF(vload)(v, near_end);
    }
    load_columns(w, OPERAND_Q, first_row, dot_scale, p->q);
    p->keys = keys_of_tile(&w->seq, first_row, PANEL_ROWS);
    p->first_row = first_row;
}

/* The part of a tile that holds any of `keys`, in whole blocks from the tile's start. */
INLINE int2 part_of_tile(key_ranges keys, int tile) {
    const int last_end = tile + TILE_KEYS > keys.near_begin ? keys.near_end : keys.kept_end;
    const int end = clamp(last_end - tile, 0, TILE_KEYS);
    return (int2)(next_tile(keys, tile, TILE_BLOCK) - tile, ROUND_UP(end, TILE_BLOCK));
}

/* Converts key j's row of K or V, or writes zeros where no query sees it. A row that is `summed` under
 * weights must be finite even where only the dense rules hide it. */
INLINE void stage_row(const work *w, int tensor, bool summed, int j, bool seen, float8 *staged) {
    if (seen) {
        global const uchar *row = key_row(w, tensor, j);
        float8 poison = 0; /* stays 0 while every element is finite */
        for (int d = 0; d < PADDED(DIM_OF(tensor)); d += 8) {
            const float8 x = staged[d / 8] = load_padded8(TYPE_OF(tensor), row, d, DIM_OF(tensor));
            poison += x * 0;
        }
        if (!WITH_DENSE || !summed || all(poison == 0) || tile_sees(w, j))
            return;
    }
    for (int d = 0; d < PADDED(DIM_OF(tensor)); d += 8)
        staged[d / 8] = 0;
}

/* `summed` is OPERAND_K or OPERAND_V. */
INLINE void stage_tile(const work *w, key_ranges keys, int tile, int summed, staged_tile *staged) {
    const int2 part = part_of_tile(keys, tile);
    for (int key = part.x; key < part.y; key++) {
        const int j = tile + key;
        stage_row(w, OPERAND_K, summed == OPERAND_K, j, SEES(keys, j), staged->k[key]);
        stage_row(w, OPERAND_V, summed == OPERAND_V, j, SEES(keys, j), staged->v[key]);
    }
}

/* The next tile's keys, which are fetched a few at a time between the blocks of a product. */
typedef struct coming_keys {
    const work *w;
    key_ranges keys;
    int j, end, pace;
} coming_keys;

/* `summed` is as for stage_tile. */
INLINE coming_keys expect_keys(const work *w, key_ranges keys, int tile, int summed, int panels) {
    const coming_keys ahead = {w, keys, tile, min(tile + TILE_KEYS, keys.near_end),
                               DIVIDE_UP(TILE_KEYS, panels * DIVIDE_UP(DIM_OF(summed), TILE_BLOCK))};
    return ahead;
}

INLINE void advance(coming_keys *ahead) {
    NO_UNROLL
    for (const int end = min(ahead->j + ahead->pace, ahead->end); ahead->j < end; ahead->j++) {
        if (SEES(ahead->keys, ahead->j)) {
            prefetch_row(OPERAND_K, key_row(ahead->w, OPERAND_K, ahead->j));
            prefetch_row(OPERAND_V, key_row(ahead->w, OPERAND_V, ahead->j));
        }
    }
}

INLINE key_run run_of_panel(const panel *p, int tile, const staged_tile *staged) {
    const int2 part = part_of_tile(p->keys.any, tile);
    const key_run run = {tile + part.x, part.y - part.x, (const float *)(staged->k + part.x),
                         (const float *)(staged->v + part.x)};
    return run;
}

/* The two operands of a product: at each step, a few adjacent vectors and one element for each n of a block.
 */
typedef struct vector_walk {
    const floatv *at;
    int count, step;
} vector_walk;

typedef struct element_walk {
    const float *at;
    int n_stride, step;
} element_walk;

INLINE void multiply(floatv block[TILE_BLOCK][TILE_VECTORS], vector_walk a, element_walk b, int steps) {
    EACH_IN_BLOCK(n, v)
        block[n][v] = 0;
    _Pragma("unroll 4") for (int step = 0; step < steps; step++, a.at += a.step, b.at += b.step) {
        EACH_IN_BLOCK(n, v) {
            if (v < a.count)
                block[n][v] += a.at[v] * b.at[n * b.n_stride];
        }
    }
}

INLINE vector_walk walk_columns(const column *columns) {
    const vector_walk walk = {columns->vectors, TILE_VECTORS, TILE_VECTORS};
    return walk;
}

/* The dot products of a panel's rows with `count` staged rows of the tensor. */
INLINE void dot_keys(const column *columns, int tensor, const float *staged, int count, column *dots) {
    for (int key = 0; key < count; key += TILE_BLOCK) {
        floatv block[TILE_BLOCK][TILE_VECTORS];
        const element_walk keys = {staged + key * STAGED_STRIDE(tensor), STAGED_STRIDE(tensor), 1};
        multiply(block, walk_columns(columns), keys, DIM_OF(tensor));
        EACH_IN_BLOCK(n, v)
            dots[key + n].vectors[v] = block[n][v];
    }
}

/* sums = sums * shrink + the staged rows of the tensor under their weights. `shrink` may be null. */
INLINE void add_weighted(column *sums, const floatv *shrink, int tensor, const float *staged, int count,
                         const column *weights, coming_keys *ahead) {
    for (int d = 0; d < DIM_OF(tensor); d += TILE_BLOCK) {
        advance(ahead);
        floatv block[TILE_BLOCK][TILE_VECTORS];
        const element_walk values = {staged + d, 1, STAGED_STRIDE(tensor)};
        multiply(block, walk_columns(weights), values, count);
        EACH_IN_BLOCK(n, v)
            sums[d + n].vectors[v] = sums[d + n].vectors[v] * (shrink ? shrink[v] : 1) + block[n][v];
    }
}

INLINE void finish_scores(const work *w, const panel *p, score_terms terms, key_run run, column *scores) {
    column distances;
    for (int row = 0; row < PANEL_ROWS; row++)
        distances.rows[row] = distance_of(w, p->first_row, run.first) + row;
    for (int key = 0; key < run.count; key++)
        EACH_VECTOR(v)
            scores[key].vectors[v] =
                finish_score(terms, scores[key].vectors[v], distances.vectors[v] - (float)key);
}

/* The dense mask and the bias lie along keys, across the lanes, so they are transposed on their way. Returns
 * how many of the run's keys that served. */
INLINE int add_stored_terms(const work *w, const panel *p, key_run run, column *scores) {
    const int count = min(run.count, w->seq.kv_len - run.first) / 8 * 8;
    NO_UNROLL
    for (int four = 0; four < PANEL_ROWS / 4; four++) {
        for (int key = 0; key < count; key += 8) {
            float8 x[4];
            EACH(r, 4)
                x[r] = stored_terms8(w, min(p->first_row + 4 * four + r, w->seq.q_len - 1), run.first + key);
            transpose_halves(x);
            EACH(e, 4) {
                float4 *low = &scores[key + e].fours[four], *high = &scores[key + 4 + e].fours[four];
                *low = ADD_TERM(*low, x[e].lo);
                *high = ADD_TERM(*high, x[e].s4567);
            }
        }
    }
    return count;
}

INLINE void mask_densely(const work *w, const panel *p, key_run run, column *scores) {
    const int done = WITH_MASK_FN && w->args.with_mask_fn ? 0 : add_stored_terms(w, p, run, scores);
    for (int row = 0; row < PANEL_ROWS && done < run.count; row++) {
        const int i = p->first_row + row;
        const key_ranges keys = keys_of_query(&w->seq, i);
        for (int key = done; key < run.count; key++) {
            const float term = pair_term(w, SEES(keys, run.first + key), i, run.first + key);
            scores[key].rows[row] = ADD_TERM(scores[key].rows[row], term);
        }
    }
}

INLINE void mask_edge(const panel *p, key_run run, column *scores) {
    for (int key = 0; key < run.count; key++)
        EACH_VECTOR(v)
            scores[key].vectors[v] =
                SEES(p->row_keys[v], run.first + key) ? scores[key].vectors[v] : -INFINITY;
}

/* Turns scaled dot products into scores, in place. `cell` is the summary's verdict on them. */
INLINE void score_run(const work *w, const panel *p, score_terms terms, key_run run, int cell,
                      column *scores) {
    if (WITH_SOFTCAP | WITH_ALIBI)
        finish_scores(w, p, terms, run, scores);
    if (cell == MIXED)
        mask_densely(w, p, run, scores);
    if (!covers(p->keys.all, run.first, run.first + run.count))
        mask_edge(p, run, scores);
}

/* Zeroes the values of the pairs that dropout takes, and multiplies the others. */
INLINE void drop_pairs(const work *w, const panel *p, key_run run, float gain, column *values) {
    uint queries[PANEL_ROWS];
    for (int row = 0; row < PANEL_ROWS; row++)
        queries[row] = p->first_row + row;
    for (int four = run.first / 4; 4 * four < run.first + run.count; four++) {
        EACH_VECTOR(v) {
            const philox_block words = draw_four(w, (uint)w->h, VECTOR_OF(vload)(v, queries), (uint)four);
            EACH(e, 4) {
                const uint key = 4 * four + e - run.first;
                if (key < run.count)
                    values[key].vectors[v] = DROPS(w, nth_word(words, e)) ? 0 : values[key].vectors[v] * gain;
            }
        }
    }
}
