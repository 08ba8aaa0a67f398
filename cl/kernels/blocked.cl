/* The schedule for CPUs. A work-group owns up to TILE_ROWS queries, in panels, and takes each tile of keys to
 * every panel in turn. */
#include "cl/lib/panel.h"

typedef struct attending {
    panel queries;
    column sums[PADDED(VALUE_DIM)];
    softmax state[TILE_VECTORS];
} attending;

/* Turns scores into weights, in place. */
INLINE void weigh(softmax *state, int count, column *scores, floatv shrink[TILE_VECTORS]) {
    floatv top[TILE_VECTORS], base[TILE_VECTORS], total[TILE_VECTORS];
    EACH_VECTOR(v)
        top[v] = -INFINITY;
    for (int key = 0; key < count; key++)
        EACH_VECTOR(v)
            top[v] = larger(top[v], scores[key].vectors[v]);
    EACH_VECTOR(v) {
        shrink[v] = raise_top(&state[v], top[v]);
        base[v] = baseline(state[v].top);
        total[v] = 0;
    }
    for (int key = 0; key < count; key++)
        EACH_VECTOR(v)
            total[v] += scores[key].vectors[v] = weight_of(scores[key].vectors[v], base[v]);
    EACH_VECTOR(v)
        state[v].total += total[v];
}

INLINE void attend_panel(const work *w, attending *a, score_terms terms, int tile, const staged_tile *staged,
                         coming_keys *ahead) {
    const panel *p = &a->queries;
    const key_run run = run_of_panel(p, tile, staged);
    const int cell = run.count > 0 ? cell_at(w, p->first_row, tile) : 0;
    if (!(cell & SHOWS_SOME))
        return;

    column scores[TILE_KEYS];
    floatv shrink[TILE_VECTORS];
    dot_keys(p->q, OPERAND_K, run.k, run.count, scores);
    score_run(w, p, terms, run, cell, scores);
    weigh(a->state, run.count, scores, shrink);
    if (drops_any(w))
        drop_pairs(w, p, run, 1, scores);
    add_weighted(a->sums, shrink, OPERAND_V, run.v, run.count, scores, ahead);
}

INLINE void finish_panel(const work *w, const attending *a) {
    const int first_row = a->queries.first_row;
    column top, total, factors;
    EACH_VECTOR(v) {
        top.vectors[v] = a->state[v].top;
        total.vectors[v] = a->state[v].total;
        factors.vectors[v] = 0;
    }
    for (int row = 0; row < min(PANEL_ROWS, w->seq.rows - first_row); row++) {
        const row_result result = finish_row(w, first_row + row, top.rows[row], total.rows[row]);
        factors.rows[row] = result.factor;
        store_lse(w, first_row + row, result);
    }
    store_columns(w, OPERAND_OUT, first_row, &factors, a->sums);
}

OUT_OF_LINE void attend_rows(const work *w) {
    const score_terms terms = score_terms_of(w);
    const int rows = min((int)w->args.grid.tile_rows, w->seq.rows - w->first_row);
    const int panel_count = DIVIDE_UP(rows, PANEL_ROWS);
    const key_ranges keys = keys_of_tile(&w->seq, w->first_row, rows).any;

    attending panels[TILE_ROWS / PANEL_ROWS];
    for (int n = 0; n < panel_count; n++) {
        start_panel(w, &panels[n].queries, w->first_row + n * PANEL_ROWS, terms.dot_scale);
        clear_columns(panels[n].sums, PADDED(VALUE_DIM));
        EACH_VECTOR(v)
            panels[n].state[v] = empty_softmax();
    }

    staged_tile staged;
    for (int tile = next_shown_tile(w, rows, keys, 0), following; tile < keys.near_end; tile = following) {
        following = next_shown_tile(w, rows, keys, tile + TILE_KEYS);
        coming_keys ahead = expect_keys(w, keys, following, OPERAND_V, panel_count);
        stage_tile(w, keys, tile, OPERAND_V, &staged);
        for (int n = 0; n < panel_count; n++)
            attend_panel(w, &panels[n], terms, tile, &staged, &ahead);
    }

    for (int n = 0; n < panel_count; n++)
        finish_panel(w, &panels[n]);
}

KERNEL attend(KERNEL_PARAMETERS) {
    FIND_WORK(w);
    if (!is_idle(w))
        attend_rows(w);
}
