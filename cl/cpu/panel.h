/* How the CPU kernels for many queries compute. A work-group is one work-item, with no barriers.
 *
 * A register's lanes run across the queries of a panel, so the softmax needs no horizontal step, and products
 * broadcast single elements of K or V into a block of TILE_BLOCK x TILE_VECTORS registers. */
#ifndef CLATTN_CPU_PANEL_H
#define CLATTN_CPU_PANEL_H

#include "cl/cpu/pack_kv.h"
#include "cl/cpu/settled.h"

#define STEPS_PER_FETCH 16
#define SETTLE_KEYS (32 * TILE_KEYS)

#define EACH_IN_BLOCK(n, v)                                                                                  \
    EACH(n, TILE_BLOCK)                                                                                      \
        EACH_VECTOR(v)

typedef struct lane_ranges {
    intv kept_end, near_begin, near_end;
} lane_ranges;

typedef struct panel {
    column q[PADDED(HEAD_DIM)]; /* scaled, unless in pairs */
    lane_ranges row_keys[TILE_VECTORS];
    tile_keys keys;
    int first_row;
    int settle_at; /* the key from which a tile finds the sums due, or 0 before the first tile */
    int settlings;
} panel;

/* The keys of a tile that one panel needs, and their rows of the staged tile. */
typedef struct key_run {
    int first, count;
    SCRATCH const float *k, *v;
} key_run;

INLINE void start_panel(const work *w, SCRATCH panel *p, int first_row, float dot_scale) {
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
    p->settle_at = p->settlings = 0;
}

/* Whether to settle the panel's sums before this tile. That goes by position, which no batch changes. */
INLINE bool is_due(SCRATCH panel *p, int tile) {
    if (tile < p->settle_at)
        return false;
    const bool has_sums = p->settle_at > 0;
    p->settle_at = ROUND_UP(tile + 1, SETTLE_KEYS);
    return has_sums;
}

INLINE key_run run_of_panel(SCRATCH const panel *p, const tile_walk *walk) {
    const int2 part = part_of_tile(p->keys.any, walk->tile);
    const key_run run = {walk->tile + part.x, part.y - part.x,
                         (SCRATCH const float *)(walk->staged->k + part.x),
                         (SCRATCH const float *)(walk->staged->v + part.x / PER_STEP)};
    return run;
}

/* The two operands of a product: at each step, a few adjacent vectors and one element for each n of a block.
 */
typedef struct vector_walk {
    SCRATCH const floatv *at;
    int count, step;
} vector_walk;

typedef struct element_walk {
    SCRATCH const float *at;
    int n_stride, step;
} element_walk;

INLINE void multiply(floatv block[TILE_BLOCK][TILE_VECTORS], vector_walk a, element_walk b, int steps,
                     coming_rows *ahead) {
    EACH_IN_BLOCK(n, v)
        block[n][v] = 0;
    NO_UNROLL
    for (; steps > 0; steps -= STEPS_PER_FETCH) {
        fetch_some(ahead);
        UNROLL_BY(4)
        for (int step = 0; step < min(steps, STEPS_PER_FETCH); step++, a.at += a.step, b.at += b.step) {
            EACH_IN_BLOCK(n, v) {
                if (v < a.count)
                    block[n][v] = add_step(block[n][v], a.at[v], b.at[n * b.n_stride]);
            }
        }
    }
}

INLINE vector_walk walk_columns(SCRATCH const column *columns) {
    const vector_walk walk = {columns->vectors, TILE_VECTORS, TILE_VECTORS};
    return walk;
}

/* The dot products of a panel's rows with `count` staged rows of the tensor, times a factor. */
INLINE void dot_keys(SCRATCH const column *columns, float factor, int tensor, SCRATCH const float *staged,
                     int count, SCRATCH column *dots, coming_rows *ahead) {
    for (int key = 0; key < count; key += TILE_BLOCK) {
        floatv block[TILE_BLOCK][TILE_VECTORS];
        const element_walk keys = {staged + key * STAGED_STRIDE(tensor), STAGED_STRIDE(tensor), 1};
        multiply(block, walk_columns(columns), keys, DIVIDE_UP(DIM_OF(tensor), PER_STEP), ahead);
        EACH_IN_BLOCK(n, v)
            dots[key + n].vectors[v] = block[n][v] * factor;
    }
}

/* sums = sums * shrink + the staged rows of the tensor under their weights. `shrink` may be null. */
INLINE void add_weighted(SCRATCH column *sums, const floatv *shrink, int tensor, SCRATCH const float *staged,
                         int count, SCRATCH const column *weights, coming_rows *ahead) {
    for (int d = 0; d < DIM_OF(tensor); d += TILE_BLOCK) {
        floatv block[TILE_BLOCK][TILE_VECTORS];
        const element_walk values = {staged + d, 1, STAGED_STRIDE(tensor)};
        multiply(block, walk_columns(weights), values, count / PER_STEP, ahead);
        EACH_IN_BLOCK(n, v)
            sums[d + n].vectors[v] = sums[d + n].vectors[v] * (shrink ? shrink[v] : 1) + block[n][v];
    }
}

INLINE void finish_scores(const work *w, SCRATCH const panel *p, score_terms terms, key_run run,
                          SCRATCH column *scores) {
    column distances;
    for (int row = 0; row < PANEL_ROWS; row++)
        distances.rows[row] = distance_of(w, p->first_row, run.first) + row;
    for (int key = 0; key < run.count; key++)
        EACH_VECTOR(v)
            scores[key].vectors[v] =
                finish_score(terms, scores[key].vectors[v], distances.vectors[v] - (float)key);
}

/* stored_term for a vector of keys from j, all of which are the sequence's. */
INLINE floatv stored_terms(const work *w, int i, int j) {
    const long column = w->seq.left_pad + j;
    floatv terms = 0;
    if (WITH_BIAS && given(w, OPERAND_BIAS))
        terms = load_vector(BIAS_TYPE, pair_row(w, OPERAND_BIAS, i) + ROW_BYTES(BIAS_TYPE, column), 0, LANES);
    if (WITH_MASK && given(w, OPERAND_MASK))
        terms = VECTOR_OF(convert_int)(LANES_AT(uchar, pair_row(w, OPERAND_MASK, i) + column)) == 0
                    ? -INFINITY
                    : terms;
    return terms;
}

/* The dense mask and the bias lie along keys, across the lanes, so they are transposed on their way. Returns
 * how many of the run's keys that served. */
INLINE int add_stored_terms(const work *w, SCRATCH const panel *p, key_run run, SCRATCH column *scores) {
    const int count = min(ROUND_UP(run.count, LANES), (w->seq.kv_len - run.first) / LANES * LANES);
    NO_UNROLL
    for (int v = 0; v < TILE_VECTORS; v++) {
        NO_UNROLL
        for (int key = 0; key < count; key += LANES) {
            floatv x[LANES];
            NO_UNROLL
            for (int r = 0; r < LANES; r++)
                x[r] = stored_terms(w, min(p->first_row + v * LANES + r, w->seq.q_len - 1), run.first + key);
            transpose(x);
            for (int e = 0; e < min(LANES, run.count - key); e++)
                scores[key + e].vectors[v] = ADD_TERM(scores[key + e].vectors[v], x[e]);
        }
    }
    return count;
}

INLINE void mask_densely(const work *w, SCRATCH const panel *p, key_run run, SCRATCH column *scores) {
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

INLINE void mask_edge(SCRATCH const panel *p, key_run run, SCRATCH column *scores) {
    for (int key = 0; key < run.count; key++)
        EACH_VECTOR(v)
            scores[key].vectors[v] =
                SEES(p->row_keys[v], run.first + key) ? scores[key].vectors[v] : -INFINITY;
}

/* Turns scaled dot products into scores, in place. `cell` is the summary's verdict on them. */
INLINE void score_run(const work *w, SCRATCH const panel *p, score_terms terms, key_run run, int cell,
                      SCRATCH column *scores) {
    if (WITH_SOFTCAP | WITH_ALIBI)
        finish_scores(w, p, terms, run, scores);
    if (cell == MIXED)
        mask_densely(w, p, run, scores);
    if (!covers(p->keys.all, run.first, run.first + run.count))
        mask_edge(p, run, scores);
}

/* Zeroes the values of the pairs that dropout takes, and multiplies the others. */
INLINE void drop_pairs(const work *w, SCRATCH const panel *p, key_run run, float gain,
                       SCRATCH column *values) {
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

#endif
