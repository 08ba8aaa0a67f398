/* The schedule for CPUs. A work-group is one work-item, with no barriers and no local memory.
 *
 * It owns up to TILE_ROWS queries, in panels of TILE_VECTORS registers. A register's lanes run across
 * queries, so the softmax needs no horizontal step, and both products broadcast single elements of K or V
 * into a block of TILE_BLOCK x TILE_VECTORS registers. Each tile of keys is converted to float once, into
 * a compact buffer that serves every panel. */
#include "cl/lib/softmax.h"
#include "cl/lib/summary.h"

#define PANEL_ROWS (TILE_VECTORS * LANES)
#define PADDED_VALUE_DIM ROUND_UP(VALUE_DIM, TILE_BLOCK)
/* An odd number of cache lines per row spreads a column over all the sets of the cache. */
#define STAGED_STRIDE(dim) ((DIVIDE_UP(dim, 16) | 1) * 16)
#define K_STRIDE STAGED_STRIDE(HEAD_DIM)
#define V_STRIDE STAGED_STRIDE(PADDED_VALUE_DIM)

#define EACH_VECTOR(v)                                                                                       \
    UNROLL                                                                                                   \
    for (int v = 0; v < TILE_VECTORS; v++)
#define EACH_IN_BLOCK(n, v)                                                                                  \
    UNROLL                                                                                                   \
    for (int n = 0; n < TILE_BLOCK; n++)                                                                     \
        EACH_VECTOR(v)

/* One value for each query of a panel. */
typedef union column {
    floatv vectors[TILE_VECTORS];
    float rows[PANEL_ROWS];
} column;

typedef struct lane_ranges {
    intv kept_end, near_begin, near_end;
} lane_ranges;

typedef struct panel {
    column q[ROUND_UP(HEAD_DIM, 8)]; /* scaled */
    column sums[PADDED_VALUE_DIM];
    softmax state[TILE_VECTORS];
    lane_ranges row_keys[TILE_VECTORS];
    tile_keys keys;
    int first_row;
} panel;

INLINE void start_panel(const work *w, panel *p, int first_row, float dot_scale) {
    int kept_end[PANEL_ROWS], near_begin[PANEL_ROWS], near_end[PANEL_ROWS];
    NO_UNROLL
    for (int row = 0; row < PANEL_ROWS; row++) {
        const int i = first_row + row;
        const key_ranges keys = keys_of_query(&w->seq, i);
        kept_end[row] = keys.kept_end;
        near_begin[row] = keys.near_begin;
        near_end[row] = keys.near_end;
        NO_UNROLL
        for (int d = 0; d < HEAD_DIM; d += 8) {
            float q[8];
            vstore8(i < w->seq.q_len
                        ? load_padded8(Q_TYPE, query_row(w, OPERAND_Q, i), d, HEAD_DIM) * dot_scale
                        : 0,
                    0, q);
            EACH(e, 8)
                p->q[d + e].rows[row] = q[e];
        }
    }
    EACH_VECTOR(v) {
        p->row_keys[v].kept_end = VECTOR_OF(vload)(v, kept_end);
        p->row_keys[v].near_begin = VECTOR_OF(vload)(v, near_begin);
        p->row_keys[v].near_end = VECTOR_OF(vload)(v, near_end);
        p->state[v] = empty_softmax();
    }
    for (int d = 0; d < PADDED_VALUE_DIM; d++)
        EACH_VECTOR(v)
            p->sums[d].vectors[v] = 0;
    p->keys = keys_of_tile(&w->seq, first_row, PANEL_ROWS);
    p->first_row = first_row;
}

/* Converts key j's row of K or V, or writes zeros where no query sees it. */
INLINE void stage_row(const work *w, int tensor, int j, bool seen, float8 *staged) {
    const int padded_dim = tensor == OPERAND_K ? HEAD_DIM : PADDED_VALUE_DIM;
    if (seen) {
        global const uchar *row = key_row(w, tensor, j);
        float8 poison = 0; /* stays 0 while every element is finite */
        for (int d = 0; d < padded_dim; d += 8) {
            staged[d / 8] = load_padded8(TYPE_OF(tensor), row, d, DIM_OF(tensor));
            poison += staged[d / 8] * 0;
        }
        if (!WITH_DENSE || tensor == OPERAND_K || all(poison == 0) || tile_sees(w, j))
            return;
    }
    for (int d = 0; d < padded_dim; d += 8)
        staged[d / 8] = 0;
}

/* block[n] += the sum over `steps` of columns[step] * elements[n * n_stride + step * step_stride]. */
INLINE void multiply(floatv block[TILE_BLOCK][TILE_VECTORS], const column *columns, const float *elements,
                     int n_stride, int step_stride, int steps) {
    _Pragma("unroll 4") for (int step = 0; step < steps; step++, columns++, elements += step_stride) {
        EACH_IN_BLOCK(n, v)
            block[n][v] += columns->vectors[v] * elements[n * n_stride];
    }
}

INLINE void score_keys(const panel *p, const float *k, int count, column *scores) {
    for (int key = 0; key < count; key += TILE_BLOCK) {
        floatv block[TILE_BLOCK][TILE_VECTORS];
        EACH_IN_BLOCK(n, v)
            block[n][v] = 0;
        multiply(block, p->q, k + key * K_STRIDE, K_STRIDE, 1, HEAD_DIM);
        EACH_IN_BLOCK(n, v)
            scores[key + n].vectors[v] = block[n][v];
    }
}

INLINE void finish_scores(const work *w, const panel *p, score_terms terms, int first_key, int count,
                          column *scores) {
    column distances;
    for (int row = 0; row < PANEL_ROWS; row++)
        distances.rows[row] = distance_of(w, p->first_row, first_key) + row;
    for (int key = 0; key < count; key++)
        EACH_VECTOR(v)
            scores[key].vectors[v] =
                finish_score(terms, scores[key].vectors[v], distances.vectors[v] - (float)key);
}

/* The dense rules lie along keys, across the lanes, so they go one pair at a time. */
INLINE void mask_densely(const work *w, const panel *p, int first_key, int count, column *scores) {
    for (int row = 0; row < PANEL_ROWS; row++) {
        const int i = p->first_row + row;
        const key_ranges keys = keys_of_query(&w->seq, i);
        for (int key = 0; key < count; key++) {
            const float term = pair_term(w, SEES(keys, first_key + key), i, first_key + key);
            scores[key].rows[row] = ADD_TERM(scores[key].rows[row], term);
        }
    }
}

INLINE void mask_edge(const panel *p, int first_key, int count, column *scores) {
    for (int key = 0; key < count; key++)
        EACH_VECTOR(v)
            scores[key].vectors[v] =
                SEES(p->row_keys[v], first_key + key) ? scores[key].vectors[v] : -INFINITY;
}

/* Turns scores into weights, in place. */
INLINE void weigh(panel *p, int count, column *scores, floatv shrink[TILE_VECTORS]) {
    floatv top[TILE_VECTORS], base[TILE_VECTORS], total[TILE_VECTORS];
    EACH_VECTOR(v)
        top[v] = -INFINITY;
    for (int key = 0; key < count; key++)
        EACH_VECTOR(v)
            top[v] = larger(top[v], scores[key].vectors[v]);
    EACH_VECTOR(v) {
        shrink[v] = raise_top(&p->state[v], top[v]);
        base[v] = baseline(p->state[v].top);
        total[v] = 0;
    }
    for (int key = 0; key < count; key++)
        EACH_VECTOR(v)
            total[v] += scores[key].vectors[v] = weight_of(scores[key].vectors[v], base[v]);
    EACH_VECTOR(v)
        p->state[v].total += total[v];
}

INLINE void add_values(panel *p, const float *values, int count, const column *weights,
                       const floatv shrink[TILE_VECTORS]) {
    for (int d = 0; d < PADDED_VALUE_DIM; d += TILE_BLOCK) {
        floatv block[TILE_BLOCK][TILE_VECTORS];
        EACH_IN_BLOCK(n, v)
            block[n][v] = 0;
        multiply(block, weights, values + d, 1, V_STRIDE, count);
        EACH_IN_BLOCK(n, v)
            p->sums[d + n].vectors[v] = p->sums[d + n].vectors[v] * shrink[v] + block[n][v];
    }
}

/* The part of a tile that holds any of `keys`, in whole blocks from the tile's start. */
INLINE int2 part_of_tile(key_ranges keys, int tile) {
    const int last_end = tile + TILE_KEYS > keys.near_begin ? keys.near_end : keys.kept_end;
    const int end = clamp(last_end - tile, 0, TILE_KEYS);
    return (int2)(next_tile(keys, tile, TILE_BLOCK) - tile, ROUND_UP(end, TILE_BLOCK));
}

INLINE void attend_panel(const work *w, panel *p, score_terms terms, int tile, const float *k,
                         const float *v) {
    const int2 part = part_of_tile(p->keys.any, tile);
    const int first_key = tile + part.x, count = part.y - part.x;
    const int cell = count > 0 ? cell_at(w, p->first_row, tile) : 0;
    if (!(cell & SHOWS_SOME))
        return;

    column scores[TILE_KEYS];
    floatv shrink[TILE_VECTORS];
    score_keys(p, k + part.x * K_STRIDE, count, scores);
    if (WITH_SOFTCAP | WITH_ALIBI)
        finish_scores(w, p, terms, first_key, count, scores);
    if (cell == MIXED)
        mask_densely(w, p, first_key, count, scores);
    else if (!covers(p->keys.all, first_key, first_key + count))
        mask_edge(p, first_key, count, scores);
    weigh(p, count, scores, shrink);
    add_values(p, v + part.x * V_STRIDE, count, scores, shrink);
}

INLINE void finish_panel(const work *w, const panel *p) {
    column top, total;
    EACH_VECTOR(v) {
        top.vectors[v] = p->state[v].top;
        total.vectors[v] = p->state[v].total;
    }
    for (int row = 0; row < min(PANEL_ROWS, w->seq.rows - p->first_row); row++) {
        const int i = p->first_row + row;
        const row_result result = finish_row(w, i, top.rows[row], total.rows[row]);
        NO_UNROLL
        for (int d = 0; d < VALUE_DIM; d += 8) {
            float out[8];
            EACH(e, 8)
                out[e] = p->sums[VALUE_DIM % 8 ? min(d + e, VALUE_DIM - 1) : d + e].rows[row];
            store_clipped8(Q_TYPE, query_row(w, OPERAND_OUT, i), d, VALUE_DIM,
                           OUTPUT_OF(result, vload8(0, out)));
        }
        store_lse(w, i, result);
    }
}

KERNEL attend(KERNEL_PARAMETERS) {
    FIND_WORK(w);
    if (is_idle(w))
        return;
    const score_terms terms = score_terms_of(w);
    const int rows = min((int)w->args.grid.tile_rows, w->seq.rows - w->first_row);
    const int panel_count = DIVIDE_UP(rows, PANEL_ROWS);
    const key_ranges keys = keys_of_tile(&w->seq, w->first_row, rows).any;

    panel panels[TILE_ROWS / PANEL_ROWS];
    float8 k[TILE_KEYS][K_STRIDE / 8], v[TILE_KEYS][V_STRIDE / 8];
    for (int n = 0; n < panel_count; n++)
        start_panel(w, &panels[n], w->first_row + n * PANEL_ROWS, terms.dot_scale);

    for (int tile = next_shown_tile(w, rows, keys, 0); tile < keys.near_end;
         tile = next_shown_tile(w, rows, keys, tile + TILE_KEYS)) {
        const int2 part = part_of_tile(keys, tile);
        for (int key = part.x; key < part.y; key++) {
            stage_row(w, OPERAND_K, tile + key, SEES(keys, tile + key), k[key]);
            stage_row(w, OPERAND_V, tile + key, SEES(keys, tile + key), v[key]);
        }
        for (int n = 0; n < panel_count; n++)
            attend_panel(w, &panels[n], terms, tile, (const float *)k, (const float *)v);
    }

    for (int n = 0; n < panel_count; n++)
        finish_panel(w, &panels[n]);
}
