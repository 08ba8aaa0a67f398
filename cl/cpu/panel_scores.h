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
