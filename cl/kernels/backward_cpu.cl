/* The backward pass on a CPU, in five products with none computed twice.
 *
 * A work-group owns one split of the queries that read one key head, and takes them TILE_ROWS at a time, in
 * panels. Their dQ is then complete. Their share of dK and dV goes to the split's own sums in the workspace,
 * where lanes run along the head dimension, and key_gradients adds the splits up in order. */
#define SUBGROUP_LANES 0
#define SCALES_QUERIES true
#include "cl/lib/backward.h"
#include "cl/lib/panel.h"

#define SUM_STRIDE SUM_ROW_FLOATS(HEAD_DIM, VALUE_DIM)
#define SUM_OFFSET(tensor) ((tensor) == OPERAND_DK ? 0 : ROUND_UP(HEAD_DIM, SUMS_UNIT))

typedef struct differentiating {
    panel queries;
    column dout[PADDED(VALUE_DIM)], dq[PADDED(HEAD_DIM)];
    column base, factor, delta;
    float16 q_rows[PANEL_ROWS][STAGED_STRIDE(OPERAND_Q) / 16];
    float16 dout_rows[PANEL_ROWS][STAGED_STRIDE(OPERAND_DOUT) / 16];
} differentiating;

INLINE global float *key_sums(const work *w, int split, int j) {
    const ulong head = (ulong)split * w->args.kv_heads + w->kv_head;
    const ulong row = head * sum_rows(&w->args) + first_sum_row(&w->args, w->b, w->seq.kv_start) + j;
    global float *first = (global float *)start_of(w, OPERAND_WORKSPACE) + record_total(&w->args);
    return first + -((size_t)first / sizeof(float)) % SUMS_UNIT + row * SUM_STRIDE;
}

INLINE void load_row(const work *w, int tensor, int i, float16 *to) {
    global const uchar *row = query_row(w, tensor, i);
    const bool valid = record_entry(w, i, RECORD_FACTOR) != 0;
    for (int d = 0; d < ROUND_UP(DIM_OF(tensor), SUMS_UNIT); d += 8)
        ((float8 *)to)[d / 8] = valid ? load_eight(tensor, row, d) : 0;
}

INLINE void start_differentiating(const work *w, differentiating *p, int first_row, float dot_scale) {
    start_panel(w, &p->queries, first_row, dot_scale);
    load_columns(w, OPERAND_DOUT, first_row, 1, p->dout);
    clear_columns(p->dq, PADDED(HEAD_DIM));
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

/* Adds `width` vectors of the panel's rows, under each key's weights, to that key's sums. */
INLINE void add_strip(global float *sums, const floatv *rows, int stride, int width, int count,
                      const column *weights) {
    for (int key = 0; key < count; key += TILE_BLOCK, sums += TILE_BLOCK * SUM_STRIDE) {
        floatv block[TILE_BLOCK][TILE_VECTORS];
        const vector_walk strip = {rows, width, stride / LANES};
        const element_walk keys = {weights[key].rows, PANEL_ROWS, 1};
        EACH(n, TILE_BLOCK)
            for (int line = 0; line < width * LANES; line += 16)
                prefetch_line((global const uchar *)(sums + n * SUM_STRIDE + line));
        multiply(block, strip, keys, PANEL_ROWS);
        EACH_IN_BLOCK(n, v) {
            if (v < width)
                ((global floatv *)(sums + n * SUM_STRIDE))[v] += block[n][v];
        }
    }
}

/* The strips differ by one vector at most, since a narrow one would leave the multipliers waiting. */
INLINE void add_to_keys(global float *sums, int tensor, const floatv *rows, int count,
                        const column *weights) {
    const int vectors = DIVIDE_UP(DIM_OF(tensor), LANES), strips = DIVIDE_UP(vectors, TILE_VECTORS);
    const int narrow = vectors / strips, wide_end = vectors % strips * (narrow + 1);
    sums += SUM_OFFSET(tensor);
    NO_UNROLL
    for (int v = 0; v < wide_end; v += narrow + 1)
        add_strip(sums + v * LANES, rows + v, STAGED_STRIDE(tensor), narrow + 1, count, weights);
    NO_UNROLL
    for (int v = wide_end; v < vectors; v += narrow)
        add_strip(sums + v * LANES, rows + v, STAGED_STRIDE(tensor), narrow, count, weights);
}

INLINE void differentiate_panel(const work *w, differentiating *p, score_terms terms, int tile,
                                const staged_tile *staged, coming_keys *ahead) {
    const key_run run = run_of_panel(&p->queries, tile, staged);
    const int cell =
        run.count > 0 ? cells_over(w, p->queries.first_row, PANEL_ROWS, run.first, run.count) : 0;
    if (!(cell & SHOWS_SOME))
        return;

    /* Scores become weights, and the weights' gradients become the scores'. */
    column weights[TILE_KEYS], gradients[TILE_KEYS], slopes[WITH_SOFTCAP ? TILE_KEYS : 1],
        kept[WITH_DROPOUT ? TILE_KEYS : 1];
    dot_keys(p->queries.q, OPERAND_K, run.k, run.count, weights);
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
    dot_keys(p->dout, OPERAND_V, run.v, run.count, gradients);
    for (int key = 0; key < run.count; key++)
        EACH_VECTOR(v) {
            const floatv weight =
                saved_weight(weights[key].vectors[v], p->base.vectors[v], p->factor.vectors[v]);
            const floatv gain = WITH_DROPOUT ? kept[key].vectors[v] : 1;
            weights[key].vectors[v] = weight * gain;
            gradients[key].vectors[v] =
                score_gradient(weight, gradients[key].vectors[v] * gain, p->delta.vectors[v],
                               WITH_SOFTCAP ? slopes[key].vectors[v] : 1);
        }

    global float *sums = key_sums(w, w->split, run.first);
    add_to_keys(sums, OPERAND_DV, (const floatv *)p->dout_rows, run.count, weights);
    add_to_keys(sums, OPERAND_DK, (const floatv *)p->q_rows, run.count, gradients);
    add_weighted(p->dq, 0, OPERAND_K, run.k, run.count, gradients, ahead);
}

/* `w` has the head and the first row. */
OUT_OF_LINE void differentiate_rows(const work *w) {
    const score_terms terms = score_terms_of(w);
    const int rows = min((int)w->args.grid.tile_rows, w->seq.rows - w->first_row);
    const int panel_count = DIVIDE_UP(rows, PANEL_ROWS);
    const key_ranges keys = keys_of_tile(&w->seq, w->first_row, rows).any;
    differentiating panels[TILE_ROWS / PANEL_ROWS];
    for (int n = 0; n < panel_count; n++)
        start_differentiating(w, &panels[n], w->first_row + n * PANEL_ROWS, terms.dot_scale);

    staged_tile staged;
    for (int tile = next_shown_tile(w, rows, keys, 0), following; tile < keys.near_end; tile = following) {
        following = next_shown_tile(w, rows, keys, tile + TILE_KEYS);
        coming_keys ahead = expect_keys(w, keys, following, OPERAND_K, panel_count);
        stage_tile(w, keys, tile, OPERAND_K, &staged);
        for (int n = 0; n < panel_count; n++)
            differentiate_panel(w, &panels[n], terms, tile, &staged, &ahead);
    }

    for (int n = 0; n < panel_count; n++) {
        column scale;
        EACH_VECTOR(v)
            scale.vectors[v] = panels[n].factor.vectors[v] == 0 ? 0 : (floatv)w->args.scale;
        store_columns(w, OPERAND_DQ, panels[n].queries.first_row, &scale, panels[n].dq);
    }
}

KERNEL query_gradients(KERNEL_PARAMETERS) {
    FIND_WORK(w);
    global floatv *sums = (global floatv *)key_sums(w, w->split, 0);
    for (long n = 0; n < (long)ROUND_UP(w->seq.kv_len, TILE_BLOCK) * (SUM_STRIDE / LANES); n++)
        sums[n] = 0;

    /* The splits take turns there and back, which evens out tiles that grow. */
    const int splits = w->args.grid.splits, tiles = DIVIDE_UP(w->seq.rows, (int)w->args.grid.tile_rows);
    work own = *w;
    for (int n = 0; n < tiles * w->args.grid.fold; n++) {
        own.h = w->h + n / tiles;
        own.first_row = n % tiles * w->args.grid.tile_rows;
        if ((n / splits % 2 ? splits - 1 - n % splits : n % splits) == w->split)
            differentiate_rows(&own);
    }
}

INLINE void store_key_gradient(const work *w, int tensor, int j, float scale) {
    global uchar *to = key_gradient_row(w, tensor, j);
    global const float *sums = key_sums(w, 0, j) + SUM_OFFSET(tensor);
    const ulong split_floats = key_sums(w, 1, 0) - key_sums(w, 0, 0);
    const int splits = j < w->seq.kv_len ? w->args.grid.splits : 0;
    for (int d = 0; d < DIM_OF(tensor); d += 8) {
        float8 total = 0;
        NO_UNROLL
        for (int split = 0; split < splits; split++)
            total += LOAD_FLOATS8(sums + split * split_floats + d);
        store_clipped8(TYPE_OF(tensor), to, d, DIM_OF(tensor), total * scale);
    }
}

KERNEL key_gradients(KERNEL_PARAMETERS) {
    FIND_WORK(w);
    EACH_OWN_ROW(j, w, key_gradient_rows(w)) {
        store_key_gradient(w, OPERAND_DK, j, w->args.scale);
        store_key_gradient(w, OPERAND_DV, j, 1);
    }
}
