/* The backward pass on a CPU, in five products with none computed twice. A work-group is one work-item.
 *
 *                    keys of one key head
 *                 +----+----+----+----+
 *     split 0     | -> | -> | -> | -> |  dQ of TILE_ROWS queries: in panels, complete after one walk
 *     split 1     | -> | -> | -> | -> |
 *     split 1     | -> | -> | -> | -> |  The rows are the queries of all heads of the GQA group.
 *     split 0     | -> | -> | -> | -> |
 *                 +----+----+----+----+
 *                   dK, dV: each split has its own accumulators, in the workspace
 *
 * In those accumulators lanes run along the head dimension, and key_gradients adds the splits up in order. A
 * lone split does that itself, while they are in the cache. In a long call each split has a second set, into
 * which it settles the first: the grid then has twice as many `splits` as `parts`. */
#include "cl/cpu/microkernel.h"
#include "cl/cpu/panel_scores.h"
#include "cl/cpu/settled.h"

#include "cl/common/draft_gradients.h"
#include "cl/common/drift.h"

#define DKV_STRIDE DKV_ROW_FLOATS(HEAD_DIM, VALUE_DIM)
#define DKV_OFFSET(tensor) ((tensor) == OPERAND_DK ? 0 : ROUND_UP(HEAD_DIM, DKV_UNIT))

typedef struct backward_panel {
    panel queries;
    column dout[PADDED(VALUE_DIM)], dq[PADDED(HEAD_DIM)];
    column base, factor, delta;
    drift drifts[TILE_VECTORS];
    column weights[TILE_KEYS], gradients[TILE_KEYS]; /* of the tile in hand */
    int2 keys;                                       /* the part of it that they cover */
    floatv q_rows[PANEL_ROWS][STAGED_STRIDE(OPERAND_Q) / LANES];
    floatv dout_rows[PANEL_ROWS][STAGED_STRIDE(OPERAND_DOUT) / LANES];
} backward_panel;

typedef struct scratch {
    staged_tile staged;
    column slopes[WITH_SOFTCAP ? TILE_KEYS : 1], kept[WITH_DROPOUT ? TILE_KEYS : 1];
    backward_panel panels[TILE_ROWS / PANEL_ROWS];
    column settled_dq[TILE_ROWS / PANEL_ROWS][PADDED(HEAD_DIM)];
} scratch;

INLINE global float *dkv_acc(const work *w, int split, int j) {
    const ulong head = (ulong)split * w->args.kv_heads + w->kv_head;
    const ulong row = head * dkv_rows(&w->args) + first_dkv_row(&w->args, w->b, w->seq.kv_start) + j;
    global float *first = (global float *)start_of(w, OPERAND_WORKSPACE) + all_record_floats(&w->args);
    return first + -((size_t)first / sizeof(float)) % DKV_UNIT + row * DKV_STRIDE;
}

INLINE void load_row(const work *w, int tensor, int i, SCRATCH floatv *to) {
    global const uchar *row = query_row(w, tensor, i);
    const bool valid = record_entry(w, i, RECORD_FACTOR) != 0;
    for (int n = 0; n < VECTORS_OF(tensor); n++)
        to[n] = valid ? load_vector(Q_TYPE, row, n, DIM_OF(tensor)) : 0;
}

INLINE void start_backward_panel(const work *w, SCRATCH backward_panel *p, int first_row, float dot_scale) {
    start_panel(w, &p->queries, first_row, dot_scale);
    load_columns(w, OPERAND_DOUT, first_row, 1, p->dout);
    clear_columns(p->dq, PADDED(HEAD_DIM));
    EACH_VECTOR(v)
        p->drifts[v] = (drift){0, 0, 0};
    NO_UNROLL
    for (int row = 0; row < PANEL_ROWS; row++) {
        const int i = first_row + row;
        load_row(w, OPERAND_Q, i, p->q_rows[row]);
        load_row(w, OPERAND_DOUT, i, p->dout_rows[row]);
        p->base.rows[row] = record_entry(w, i, RECORD_BASE);
        p->factor.rows[row] = record_entry(w, i, RECORD_FACTOR);
        p->delta.rows[row] = record_entry(w, i, RECORD_DELTA);
    }
}

/* Adds `width` vectors, from vector `first`, of every panel's rows to the acc of a tile's keys: Q under dS
 * for dK, or dout under the weights for dV. */
INLINE void add_strip(global float *acc, int tensor, SCRATCH const backward_panel *panels, int first,
                      int width, int2 keys, tile_walk *walk) {
    acc += DKV_OFFSET(tensor) + first * LANES;
    for (int key = keys.x; key < keys.y; key += TILE_BLOCK) {
        floatv block[TILE_BLOCK][TILE_VECTORS] = {{0}};
        global float *own = acc + key * DKV_STRIDE;
        EACH(n, TILE_BLOCK)
            for (int line = 0; line < width * LANES; line += 16)
                prefetch_line((global const uchar *)(own + n * DKV_STRIDE + line));
        NO_UNROLL
        for (SCRATCH const backward_panel *p = panels; p < panels + walk->panels; p++) {
            if (key < p->keys.x || key >= p->keys.y)
                continue;
            const vector_walk strip = {(tensor == OPERAND_DK ? p->q_rows[0] : p->dout_rows[0]) + first, width,
                                       STAGED_STRIDE(tensor) / LANES};
            const element_walk factors = {(tensor == OPERAND_DK ? p->gradients : p->weights)[key].rows,
                                          TILE_BLOCK, PANEL_ROWS, 1};
            add_products(block, strip, factors, PANEL_ROWS, &walk->ahead);
        }
        EACH_IN_BLOCK(n, v) {
            if (v < width)
                ((global floatv *)(own + n * DKV_STRIDE))[v] += block[n][v];
        }
    }
}

/* The strips differ by one vector at most, since a narrow one would leave the multipliers waiting. */
INLINE void add_to_keys(const work *w, int tensor, SCRATCH const backward_panel *panels, tile_walk *walk) {
    const int vectors = VECTORS_OF(tensor), strips = DIVIDE_UP(vectors, TILE_VECTORS);
    const int narrow = vectors / strips, wide_end = vectors % strips * (narrow + 1);
    global float *acc = dkv_acc(w, w->split, walk->tile);
    const int2 keys = part_of_tile(walk->keys, walk->tile);
    NO_UNROLL
    for (int v = 0; v < wide_end; v += narrow + 1)
        add_strip(acc, tensor, panels, v, narrow + 1, keys, walk);
    NO_UNROLL
    for (int v = wide_end; v < vectors; v += narrow)
        add_strip(acc, tensor, panels, v, narrow, keys, walk);
}

/* After the last tile, dq gets all. */
OUT_OF_LINE void settle_dq(SCRATCH backward_panel *p, SCRATCH column *settled, bool last) {
    if (!p->queries.settlings++)
        clear_columns(settled, HEAD_DIM);
    NO_UNROLL
    for (int d = 0; d < HEAD_DIM; d++)
        EACH_VECTOR(v) {
            const two_levels dq = settle(settled[d].vectors[v], p->dq[d].vectors[v]);
            settled[d].vectors[v] = dq.settled;
            p->dq[d].vectors[v] = last ? dq.settled : dq.recent;
        }
}

INLINE void differentiate_panel(const work *w, SCRATCH scratch *s, int n, score_terms terms,
                                tile_walk *walk) {
    SCRATCH backward_panel *p = &s->panels[n];
    const key_run run = run_of_panel(&p->queries, walk);
    const int cell =
        run.count > 0 ? cells_over(w, p->queries.first_row, PANEL_ROWS, run.first, run.count) : 0;
    p->keys = cell & SHOWS_SOME ? run.first - walk->tile + (int2)(0, run.count) : 0;
    if (!(cell & SHOWS_SOME))
        return;
    if (is_due(&p->queries, walk->tile))
        settle_dq(p, s->settled_dq[n], false);

    /* Scores become weights, and the weights' gradients become the scores'. */
    SCRATCH column *weights = p->weights + p->keys.x, *gradients = p->gradients + p->keys.x,
                   *slopes = s->slopes, *kept = s->kept;
    gemm_qk(p->queries.q, 1, OPERAND_K, run.k, run.count, weights, &walk->ahead);
    for (int key = 0; key < run.count; key++)
        EACH_VECTOR(v) {
            if (WITH_SOFTCAP)
                slopes[key].vectors[v] = softcap_slope(terms, weights[key].vectors[v]);
            if (WITH_DROPOUT)
                kept[key].vectors[v] = 1;
        }
    score_run(w, &p->queries, terms, run, cell, weights);
    if (drops_any(w))
        drop_pairs(w, &p->queries, run, dropout_gain(w), kept);
    gemm_qk(p->dout, 1, OPERAND_V, run.v, run.count, gradients, &walk->ahead);
    drift drifts[TILE_VECTORS];
    EACH_VECTOR(v)
        drifts[v] = p->drifts[v];
    for (int key = 0; key < run.count; key++)
        EACH_VECTOR(v) {
            const floatv weight =
                saved_weight(weights[key].vectors[v], p->base.vectors[v], p->factor.vectors[v]);
            const floatv gain = WITH_DROPOUT ? kept[key].vectors[v] : 1;
            const floatv dweight = gradients[key].vectors[v] * gain, delta = p->delta.vectors[v];
            weights[key].vectors[v] = weight * gain;
            gradients[key].vectors[v] =
                score_gradient(weight, dweight, delta, WITH_SOFTCAP ? slopes[key].vectors[v] : 1);
            if (REMOVES_DRIFT)
                drifts[v] =
                    add_to_drift(drifts[v], score_gradient(weight, dweight, delta, 1), run.first + key);
        }
    EACH_VECTOR(v)
        p->drifts[v] = drifts[v];
    gemm_pv(p->dq, 0, OPERAND_K, run.k, run.count, gradients, &walk->ahead);
}

INLINE void record_drifts(const work *w, SCRATCH const backward_panel *p) {
    NO_UNROLL
    for (int row = 0; row < min(PANEL_ROWS, w->seq.q_len - p->queries.first_row); row++) {
        SCRATCH const drift *d = &p->drifts[row / LANES];
        store_drift(w, p->queries.first_row + row, ((SCRATCH const float *)&d->sum)[row % LANES],
                    ((SCRATCH const float *)&d->peak)[row % LANES],
                    ((SCRATCH const int *)&d->key)[row % LANES]);
    }
}

/* `w` has the head and the first row. */
OUT_OF_LINE void differentiate_rows(const work *restrict w, const work *restrict next,
                                    SCRATCH scratch *restrict s) {
    const score_terms terms = score_terms_of(w);
    tile_walk walk;
    start_walk(w, &s->staged, &walk);
    SCRATCH backward_panel *panels = s->panels;
    for (int n = 0; n < walk.panels; n++)
        start_backward_panel(w, &panels[n], w->first_row + n * PANEL_ROWS, terms.dot_scale);
    while (stage_next_tile(w, next, &walk)) {
        for (int n = 0; n < walk.panels; n++)
            differentiate_panel(w, s, n, terms, &walk);
        add_to_keys(w, OPERAND_DV, panels, &walk);
        add_to_keys(w, OPERAND_DK, panels, &walk);
    }
    for (int n = 0; n < walk.panels; n++) {
        if (REMOVES_DRIFT)
            record_drifts(w, &panels[n]);
        if (panels[n].queries.settlings)
            settle_dq(&panels[n], s->settled_dq[n], true);
        column scale;
        EACH_VECTOR(v)
            scale.vectors[v] = panels[n].factor.vectors[v] == 0 ? 0 : (floatv)w->args.scale;
        store_columns(w, OPERAND_DQ, panels[n].queries.first_row, &scale, panels[n].dq);
    }
}

INLINE void store_key_gradient(const work *w, int tensor, int j, float scale) {
    global uchar *to = key_gradient_row(w, tensor, j);
    global const float *acc = dkv_acc(w, 0, j) + DKV_OFFSET(tensor);
    const ulong split_floats = dkv_acc(w, 1, 0) - dkv_acc(w, 0, 0);
    const int splits = j < w->seq.kv_len ? w->args.grid.splits : 0;
    for (int d = 0; d < DIM_OF(tensor); d += 8) {
        float8 sum = 0;
        NO_UNROLL
        for (int split = 0; split < splits; split++)
            sum += LOAD_FLOATS8(acc + split * split_floats + d);
        store_clipped8(TYPE_OF(tensor), to, d, DIM_OF(tensor), sum * scale);
    }
}

OUT_OF_LINE void store_key_gradients(const work *restrict w, int begin, int end) {
    for (int j = begin; j < min(end, key_gradient_rows(w)); j++) {
        store_key_gradient(w, OPERAND_DK, j, w->args.scale);
        store_key_gradient(w, OPERAND_DV, j, 1);
    }
}

OUT_OF_LINE void settle_dkv(const work *restrict w, int begin, int end) {
    global floatv *recent = (global floatv *)dkv_acc(w, w->split, begin);
    global floatv *settled = (global floatv *)dkv_acc(w, w->args.grid.parts + w->split, begin);
    NO_UNROLL
    for (long n = 0; n < (long)(end - begin) * (DKV_STRIDE / LANES); n++) {
        const two_levels acc = settle(settled[n], recent[n]);
        settled[n] = acc.settled;
        recent[n] = acc.recent;
    }
}

/* What a split has added to its accumulators since it settled them. Under a window, that is few of the keys.
 */
typedef struct unsettled {
    key_ranges keys;
    int panels;
} unsettled;

INLINE void settle_if_due(const work *turn, unsettled *u) {
    const key_ranges keys = keys_of_tile(&turn->seq, turn->first_row, rows_of(turn)).any;
    if (!keys.near_end)
        return;
    u->keys.kept_end = max(u->keys.kept_end, keys.kept_end);
    u->keys.near_begin = u->panels ? min(u->keys.near_begin, keys.near_begin) : keys.near_begin;
    u->keys.near_end = max(u->keys.near_end, keys.near_end);
    u->panels += DIVIDE_UP(rows_of(turn), PANEL_ROWS);
    if (u->panels < SETTLE_PANELS)
        return;
    settle_dkv(turn, 0, u->keys.kept_end);
    settle_dkv(turn, u->keys.near_begin, u->keys.near_end);
    *u = (unsettled){0};
}

/* The splits take turns there and back, which evens out tiles that grow. */
INLINE int turn_in(const work *w, int round) {
    const int splits = w->args.grid.parts;
    return round * splits + (round % 2 ? splits - 1 - w->split : w->split);
}

INLINE work work_of_turn(const work *w, int turn) {
    const int tiles = DIVIDE_UP(w->seq.rows, (int)w->args.grid.tile_rows);
    work own = *w;
    own.h += turn / tiles;
    own.first_row = turn % tiles * w->args.grid.tile_rows;
    return own;
}

KERNEL query_gradients(KERNEL_PARAMETERS) {
    DECLARE_SCRATCH(s);
    FIND_WORK(w);
    if (is_stopped(w))
        return;
    for (int set = w->split; set < w->args.grid.splits; set += w->args.grid.parts) {
        global floatv *acc = (global floatv *)dkv_acc(w, set, 0);
        for (long n = 0; n < (long)ROUND_UP(w->seq.kv_len, TILE_BLOCK) * (DKV_STRIDE / LANES); n++)
            acc[n] = 0;
    }

    unsettled added = {0};
    const int turns = DIVIDE_UP(w->seq.rows, (int)w->args.grid.tile_rows) * w->args.grid.gqa_group;
    for (int round = 0; turn_in(w, round) < turns; round++) {
        const work own = work_of_turn(w, turn_in(w, round));
        const work next =
            turn_in(w, round + 1) < turns ? work_of_turn(w, turn_in(w, round + 1)) : work_of_next_group(w);
        differentiate_rows(&own, &next, s);
        if (is_stopped(w))
            return;
        if (w->args.grid.splits > w->args.grid.parts)
            settle_if_due(&own, &added);
    }
    if (w->args.grid.parts == 1)
        store_key_gradients(w, 0, INT_MAX);
}

KERNEL key_gradients(KERNEL_PARAMETERS) {
    FIND_WORK(w);
    if (!is_stopped(w))
        store_key_gradients(w, w->first_row, w->first_row + (int)w->args.grid.tile_rows);
}
