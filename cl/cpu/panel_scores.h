/* What happens to a panel's dot products before and after the softmax: score terms, masks and dropout. */
#ifndef CLATTN_CPU_PANEL_SCORES_H
#define CLATTN_CPU_PANEL_SCORES_H

#include "cl/cpu/dense_terms.h"
#include "cl/cpu/panel.h"

#include "cl/common/dropout.h"
#include "cl/common/score.h"

INLINE void finish_panel_scores(const work *w, SCRATCH const panel *p, score_terms terms, key_run run,
                                SCRATCH column *scores) {
    column distances;
    for (int row = 0; row < PANEL_ROWS; row++)
        distances.rows[row] = distance_of(w, p->first_row, run.first) + row;
    for (int key = 0; key < run.count; key++)
        EACH_VECTOR(v)
            scores[key].vectors[v] =
                finish_score(terms, scores[key].vectors[v], distances.vectors[v] - (float)key);
}

/* The terms lie along keys, across the lanes, so they are transposed on their way. */
INLINE void add_terms(floatv x[LANES], int v, int count, SCRATCH column *scores) {
    transpose(x);
    for (int e = 0; e < min(LANES, count); e++)
        scores[e].vectors[v] = ADD_TERM(scores[e].vectors[v], x[e]);
}

/* Query i's terms for the keys [begin, end). Compilers make vectors of this loop. */
INLINE void find_dense_terms(const work *w, int i, int begin, int end, float *terms) {
    for (int j = begin; j < end; j++)
        terms[j - begin] = dense_term(w, i, j);
}

/* For keys of the run from `first`. mask_fn may see only the pairs that the structured rules allow. */
INLINE void add_pair_terms(const work *w, int first_row, int v, key_run run, int first,
                           SCRATCH column *scores) {
    floatv terms[LANES][DIVIDE_UP(TILE_KEYS, LANES)];
    const int vectors = DIVIDE_UP(run.count - first, LANES), begin = run.first + first,
              end = run.first + run.count;
    NO_UNROLL
    for (int r = 0; r < LANES; r++) {
        const key_ranges keys = disjoint(keys_of_query(&w->seq, first_row + r));
        for (int n = 0; n < vectors; n++)
            terms[r][n] = -INFINITY;
        NO_UNROLL
        for (int is_near = 0; is_near < 2; is_near++) {
            const int from = clamp(is_near ? keys.near_begin : 0, begin, end);
            find_dense_terms(w, first_row + r, from, min(is_near ? keys.near_end : keys.kept_end, end),
                             (float *)terms[r] + (from - begin));
        }
    }
    NO_UNROLL
    for (int n = 0; n < vectors; n++) {
        floatv x[LANES];
        EACH(r, LANES)
            x[r] = terms[r][n];
        add_terms(x, v, end - begin - n * LANES, scores + first + n * LANES);
    }
}

INLINE void mask_densely(const work *w, SCRATCH const panel *p, key_run run, SCRATCH column *scores) {
    const int stored =
        has_mask_fn(w) ? 0 : min(ROUND_UP(run.count, LANES), (w->seq.kv_len - run.first) / LANES * LANES);
    NO_UNROLL
    for (int v = 0; v < TILE_VECTORS; v++) {
        const int first_row = p->first_row + v * LANES;
        NO_UNROLL
        for (int key = 0; key < stored; key += LANES) {
            floatv x[LANES];
            NO_UNROLL
            for (int r = 0; r < LANES; r++)
                x[r] = stored_terms(w, min(first_row + r, w->seq.q_len - 1), run.first + key);
            add_terms(x, v, run.count - key, scores + key);
        }
        if (stored < run.count)
            add_pair_terms(w, first_row, v, run, stored, scores);
    }
}

INLINE void mask_edge(SCRATCH const panel *p, key_run run, SCRATCH column *scores) {
    for (int key = 0; key < run.count; key++)
        EACH_VECTOR(v)
            scores[key].vectors[v] =
                SEES(p->row_keys[v], run.first + key) ? scores[key].vectors[v] : -INFINITY;
}

/* Turns scaled dot products into scores, in place. `cell` is the block mask's verdict on them. */
INLINE void score_run(const work *w, SCRATCH const panel *p, score_terms terms, key_run run, int cell,
                      SCRATCH column *scores) {
    if (WITH_SOFTCAP | WITH_ALIBI)
        finish_panel_scores(w, p, terms, run, scores);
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
