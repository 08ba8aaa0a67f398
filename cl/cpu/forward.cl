/* The kernel `blocked`: the forward pass on a CPU. A work-group is one work-item, with no barriers. It owns
 * up to TILE_ROWS queries, in panels, and takes each tile of keys to every panel in turn.
 *
 *                       TILE_KEYS of K and V, packed once for all panels
 *                     +--------+--------+-- ...
 *     panel 0:  Q     |  S, P  |        |        acc, row_max, row_sum
 *                     +--------+--------+--
 *     panel 1:  Q     |  S, P  |        |        acc, row_max, row_sum
 *                     +--------+--------+--
 *               ^ a register's lanes run down the queries of a panel */
#include "cl/cpu/microkernel.h"
#include "cl/cpu/panel_scores.h"
#include "cl/cpu/settled.h"

typedef struct forward_panel {
    panel queries;
    column acc[PADDED(VALUE_DIM)];
    softmax state[TILE_VECTORS];
} forward_panel;

typedef struct settled_panel {
    column acc[PADDED(VALUE_DIM)];
    settled_softmax state[TILE_VECTORS];
} settled_panel;

typedef struct scratch {
    staged_tile staged;
    column scores[TILE_KEYS];
    forward_panel panels[TILE_ROWS / PANEL_ROWS];
    settled_panel settled[TILE_ROWS / PANEL_ROWS];
} scratch;

OUT_OF_LINE void settle_panel(SCRATCH forward_panel *a, SCRATCH settled_panel *settled, bool last) {
    NO_UNROLL
    for (int v = 0; v < TILE_VECTORS; v++) {
        const long_softmax s = {&a->state[v],       (SCRATCH floatv *)a->acc + v,
                                &settled->state[v], (SCRATCH floatv *)settled->acc + v,
                                VALUE_DIM,          TILE_VECTORS};
        if (!a->queries.settlings)
            clear_settled(s);
        settle_softmax(s);
        if (last)
            recall_settled(s);
    }
    a->queries.settlings++;
}

/* Turns scores into weights, in place. */
INLINE void panel_softmax(SCRATCH softmax *states, int count, SCRATCH column *scores,
                          floatv rescale[TILE_VECTORS]) {
    floatv tile_max[TILE_VECTORS], base[TILE_VECTORS], tile_sum[TILE_VECTORS];
    EACH_VECTOR(v)
        tile_max[v] = -INFINITY;
    for (int key = 0; key < count; key++)
        EACH_VECTOR(v)
            tile_max[v] = larger(tile_max[v], scores[key].vectors[v]);
    EACH_VECTOR(v) {
        softmax state = states[v];
        rescale[v] = raise_max(&state, tile_max[v]);
        states[v] = state;
        base[v] = finite_max(state.row_max);
        tile_sum[v] = 0;
    }
    for (int key = 0; key < count; key++)
        EACH_VECTOR(v)
            tile_sum[v] += scores[key].vectors[v] = weight_of(scores[key].vectors[v], base[v]);
    EACH_VECTOR(v)
        states[v].row_sum += tile_sum[v];
}

INLINE void attend_panel(const work *w, SCRATCH scratch *s, int n, score_terms terms, tile_walk *walk) {
    SCRATCH forward_panel *a = &s->panels[n];
    SCRATCH panel *p = &a->queries;
    const key_run run = run_of_panel(p, walk);
    const int cell = run.count > 0 ? cell_at(w, p->first_row, walk->tile) : 0;
    if (!(cell & SHOWS_SOME))
        return;
    if (is_due(p, walk->tile))
        settle_panel(a, &s->settled[n], false);

    SCRATCH column *scores = s->scores;
    floatv rescale[TILE_VECTORS];
    gemm_qk(p->q, TILE_PAIRS ? terms.dot_scale : 1, OPERAND_K, run.k, run.count, scores, &walk->ahead);
    score_run(w, p, terms, run, cell, scores);
    panel_softmax(a->state, run.count, scores, rescale);
    if (drops_any(w))
        drop_pairs(w, p, run, 1, scores);
    for (int key = 0; TILE_PAIRS && key < run.count; key += 2)
        EACH_VECTOR(v)
            scores[key / 2].vectors[v] = pair_up_weights(scores[key].vectors[v], scores[key + 1].vectors[v]);
    gemm_pv(a->acc, rescale, OPERAND_V, run.v, run.count, scores, &walk->ahead);
}

INLINE void finish_panel(const work *w, SCRATCH forward_panel *a, SCRATCH settled_panel *settled) {
    if (a->queries.settlings)
        settle_panel(a, settled, true);
    const int first_row = a->queries.first_row;
    column factors, lse;
    NO_UNROLL
    for (int v = 0; v < TILE_VECTORS; v++) {
        softmax state = a->state[v];
        state.row_sum = first_row + v * LANES + LANE_NUMBERS < w->seq.q_len ? state.row_sum : 0;
        const lane_results results = normalise_lanes(w, state);
        factors.vectors[v] = results.factor * output_gain(w);
        lse.vectors[v] = results.lse;
    }
    for (int row = 0; row < min(PANEL_ROWS, w->seq.rows - first_row); row++)
        store_lse(w, first_row + row, lse.rows[row]);
    store_columns(w, OPERAND_OUT, first_row, &factors, a->acc);
}

OUT_OF_LINE void attend_rows(const work *restrict w, const work *restrict next, SCRATCH scratch *restrict s) {
    const score_terms terms = score_terms_of(w);
    tile_walk walk;
    start_walk(w, &s->staged, &walk);
    SCRATCH forward_panel *panels = s->panels;
    for (int n = 0; n < walk.panels; n++) {
        start_panel(w, &panels[n].queries, w->first_row + n * PANEL_ROWS, terms.dot_scale);
        clear_columns(panels[n].acc, PADDED(VALUE_DIM));
        EACH_VECTOR(v)
            panels[n].state[v] = empty_softmax();
    }
    while (stage_next_tile(w, next, &walk))
        for (int n = 0; n < walk.panels; n++)
            attend_panel(w, s, n, terms, &walk);
    for (int n = 0; n < walk.panels; n++)
        finish_panel(w, &panels[n], &s->settled[n]);
}

KERNEL attend(KERNEL_PARAMETERS) {
    DECLARE_SCRATCH(s);
    FIND_WORK(w);
    if (is_idle(w) || is_stopped(w))
        return;
    const work next = work_of_next_group(w);
    attend_rows(w, &next, s);
}
