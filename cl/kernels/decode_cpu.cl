/* Few queries over a long cache, on a CPU. A work-group is one work-item.
 *
 * It owns one split of one key head, and up to TILE_ROWS rows: the queries of all the heads that share those
 * keys. Lanes run along the head dimension, and K and V are read where they lie, for TILE_BLOCK rows at once.
 * Memory is the limit, so it must never rest: each of the two passes prefetches half of the next tile.
 */
#define TILE_LANES 8
#include "cl/lib/splits.h"

/* A vector of scores holds TILE_BLOCK rows of each of a few keys. */
#define VECTOR_KEYS (8 / TILE_BLOCK)
#define SCORE_VECTORS (TILE_KEYS / VECTOR_KEYS)
#define HEAD_VECTORS DIVIDE_UP(HEAD_DIM, 8)
#define VALUE_VECTORS DIVIDE_UP(VALUE_DIM, 8)
/* Vectors of each row's sums that stay in registers: eight in all, to cover the latency of their additions.
 */
#define RUN (8 / TILE_BLOCK)
#define RUNS DIVIDE_UP(VALUE_VECTORS, RUN)
#define LINE_BYTES 64

typedef struct block {
    float8 q[HEAD_VECTORS][TILE_BLOCK]; /* scaled */
    float8 sums[TILE_BLOCK][RUNS * RUN];
    softmax state; /* the lanes of a row share its top, and each has part of its total */
    score_terms terms;
    float8 distances; /* to the first keys */
    int first_row;
} block;

typedef union lanes {
    float8 vector;
    float each[8];
} lanes;

typedef union tile_scores {
    float8 vectors[SCORE_VECTORS];
    float pairs[TILE_KEYS][TILE_BLOCK];
} tile_scores;

/* One key's weights. */
#if TILE_BLOCK == 1
typedef float row_vector;
#else
typedef PASTE(float, TILE_BLOCK) row_vector;
#endif

typedef struct tile_rows {
    global const uchar *k[TILE_KEYS], *v[TILE_KEYS];
} tile_rows;

INLINE void start_block(const work *w, block *b, int first_row) {
    lanes slopes, distances;
    b->terms = score_terms_of(w);
    NO_UNROLL
    for (int r = 0; r < TILE_BLOCK; r++) {
        int i;
        const work own = work_of_row(w, first_row + r, &i);
        for (int d = 0; d < HEAD_VECTORS; d++)
            b->q[d][r] = i < w->seq.q_len
                             ? load_padded8(Q_TYPE, query_row(&own, OPERAND_Q, i), 8 * d, HEAD_DIM) *
                                   b->terms.dot_scale
                             : 0;
        for (int d = 0; d < RUNS * RUN; d++)
            b->sums[r][d] = 0;
        EACH(key, VECTOR_KEYS) {
            slopes.each[key * TILE_BLOCK + r] = score_terms_of(&own).slope.s0;
            distances.each[key * TILE_BLOCK + r] = distance_of(w, i, key) - distance_of(w, 0, 0);
        }
    }
    b->terms.slope = slopes.vector;
    b->distances = distances.vector;
    b->state = empty_softmax();
    b->first_row = first_row;
}

/* Keys that may not be read get the first key of the tile that may. */
INLINE void find_rows(const work *w, key_ranges keys, int tile, tile_rows *rows) {
    const int stand_in = next_tile(keys, tile, 1);
    for (int key = 0; key < TILE_KEYS; key++) {
        const int j = SEES(keys, tile + key) ? tile + key : stand_in;
        rows->k[key] = key_row(w, OPERAND_K, j);
        rows->v[key] = key_row(w, OPERAND_V, j);
    }
}

/* Fills `terms`, and points the keys that no row sees, which may hold NaN, at one that some row does. Returns
 * false if there is none. */
INLINE bool mask_tile(const work *w, const block *b, int tile, tile_scores *terms, tile_rows *rows) {
    bool shown[TILE_KEYS] = {0};
    int stand_in = -1;
    NO_UNROLL
    for (int r = 0; r < TILE_BLOCK; r++) {
        int i;
        const work own = work_of_row(w, b->first_row + r, &i);
        const key_ranges keys = keys_of_query(&w->seq, i);
        for (int key = 0; key < TILE_KEYS; key++) {
            terms->pairs[key][r] = pair_term(&own, SEES(keys, tile + key), i, tile + key);
            shown[key] |= terms->pairs[key][r] != -INFINITY;
            stand_in = shown[key] ? key : stand_in;
        }
    }
    for (int key = 0; key < TILE_KEYS && stand_in >= 0; key++) {
        rows->k[key] = rows->k[shown[key] ? key : stand_in];
        rows->v[key] = rows->v[shown[key] ? key : stand_in];
    }
    return stand_in >= 0;
}

/* OpenCL's own prefetch does nothing on CPU runtimes. */
INLINE void prefetch_row(int tensor, global const uchar *row) {
#if defined(__x86_64__) || defined(__aarch64__)
    EACH(line, DIVIDE_UP(ROW_BYTES(TYPE_OF(tensor), DIM_OF(tensor)), LINE_BYTES))
        __builtin_prefetch((const void *)(size_t)(row + line * LINE_BYTES), 0, 3);
#endif
}

/* Asks for part `step` of `steps` of half of the next tile, in the order of its addresses. */
INLINE void prefetch_half(const tile_rows *next, int which, uint step, uint steps) {
    const uint keys = TILE_KEYS / 2;
    for (uint key = step * keys / steps; key < (step + 1) * keys / steps; key++) {
        prefetch_row(OPERAND_K, next->k[which * keys + key]);
        prefetch_row(OPERAND_V, next->v[which * keys + key]);
    }
}

INLINE float8 add_neighbours(float8 a, float8 b) {
    return (float8)(a.s02, b.s02, a.s46, b.s46) + (float8)(a.s13, b.s13, a.s57, b.s57);
}

/* Lane n of the result is the sum of vector n. */
INLINE float8 add_across(const float8 *vectors) {
    const float8 low =
        add_neighbours(add_neighbours(vectors[0], vectors[1]), add_neighbours(vectors[2], vectors[3]));
    const float8 high =
        add_neighbours(add_neighbours(vectors[4], vectors[5]), add_neighbours(vectors[6], vectors[7]));
    return (float8)(low.lo, high.lo) + (float8)(low.hi, high.hi);
}

INLINE void score_keys(const block *b, const tile_rows *rows, const tile_rows *next, tile_scores *scores) {
    NO_UNROLL
    for (int first = 0; first < TILE_KEYS; first += VECTOR_KEYS) {
        float8 dots[8];
        EACH(n, 8)
            dots[n] = 0;
        prefetch_half(next, 0, first / VECTOR_KEYS, SCORE_VECTORS);
        _Pragma("unroll 4") for (int d = 0; d < HEAD_VECTORS; d++) {
            EACH(key, VECTOR_KEYS) {
                const float8 k = load_padded8(K_TYPE, rows->k[first + key], 8 * d, HEAD_DIM);
                EACH(r, TILE_BLOCK)
                    dots[key * TILE_BLOCK + r] += b->q[d][r] * k;
            }
        }
        scores->vectors[first / VECTOR_KEYS] = add_across(dots);
    }
}

/* The largest of each row's lanes, in all of them. */
INLINE float8 top_of_rows(float8 top) {
    top = larger(top, top.s45670123);
    top = TILE_BLOCK <= 2 ? larger(top, top.s23016745) : top;
    return TILE_BLOCK == 1 ? larger(top, top.s10325476) : top;
}

/* Turns dot products into weights, in place, and returns what each row's sums shrink by. */
INLINE lanes weigh(const work *w, block *b, int tile, const tile_scores *terms, tile_scores *scores) {
    float8 top = -INFINITY;
    for (int n = 0; n < SCORE_VECTORS; n++) {
        float8 score = finish_score(b->terms, scores->vectors[n],
                                    b->distances + distance_of(w, 0, tile + n * VECTOR_KEYS));
        if (terms)
            score = ADD_TERM(score, terms->vectors[n]);
        scores->vectors[n] = score;
        top = larger(score, top);
    }
    const lanes shrink = {raise_top(&b->state, top_of_rows(top))};
    const float8 base = baseline(b->state.top);
    float8 total = 0;
    for (int n = 0; n < SCORE_VECTORS; n++)
        total += scores->vectors[n] = weight_of(scores->vectors[n], base);
    b->state.total += total;
    return shrink;
}

/* Where a run lies inside one quantised block, the block's scale goes on a key's few weights and not on its
 * many values. */
#define SCALES_WEIGHTS (IS_QUANTISED(V_TYPE) && 8 * RUN <= BLOCK_ELEMENTS)

INLINE void scale_weights(const tile_rows *rows, int d, const tile_scores *weights, tile_scores *scaled) {
    _Pragma("unroll 4") for (int key = 0; key < TILE_KEYS; key++) {
        const float scale = scale_of(block_of(V_TYPE, rows->v[key], d));
        *(row_vector *)scaled->pairs[key] = *(const row_vector *)weights->pairs[key] * scale;
    }
}

INLINE float8 load_values(global const uchar *row, int d, int n) {
    if (SCALES_WEIGHTS)
        return load_codes8(V_TYPE, block_of(V_TYPE, row, d), (uint)d % BLOCK_ELEMENTS + 8 * n);
    return load_padded8(V_TYPE, row, d + 8 * n, VALUE_DIM);
}

INLINE void add_values(block *b, const tile_rows *rows, const tile_rows *next, const tile_scores *weights,
                       lanes shrink) {
    tile_scores scaled;
    NO_UNROLL
    for (int run = 0; run < RUNS; run++) {
        const int d = 8 * RUN * run;
        if (SCALES_WEIGHTS && d % BLOCK_ELEMENTS == 0)
            scale_weights(rows, d, weights, &scaled);
        float8 sums[TILE_BLOCK][RUN];
        EACH(r, TILE_BLOCK)
            EACH(n, RUN)
                sums[r][n] = b->sums[r][run * RUN + n] * shrink.each[r];
        prefetch_half(next, 1, run, RUNS);
        _Pragma("unroll 4") for (int key = 0; key < TILE_KEYS; key++) {
            EACH(n, RUN) {
                const float8 values = load_values(rows->v[key], d, n);
                EACH(r, TILE_BLOCK)
                    sums[r][n] += (SCALES_WEIGHTS ? &scaled : weights)->pairs[key][r] * values;
            }
        }
        EACH(r, TILE_BLOCK)
            EACH(n, RUN)
                b->sums[r][run * RUN + n] = sums[r][n];
    }
}

INLINE void attend_block(const work *w, block *b, int tile, bool plain, const tile_rows *rows,
                         const tile_rows *next) {
    tile_scores scores, terms;
    tile_rows shown;
    if (!plain) {
        shown = *rows;
        rows = &shown;
        if (!mask_tile(w, b, tile, &terms, &shown))
            return;
    }
    score_keys(b, rows, next, &scores);
    add_values(b, rows, next, &scores, weigh(w, b, tile, plain ? 0 : &terms, &scores));
}

INLINE void finish_block(const work *w, const block *b, bool whole) {
    const lanes top = {b->state.top}, totals = {b->state.total};
    NO_UNROLL
    for (int r = 0; r < TILE_BLOCK; r++) {
        int i;
        const work own = work_of_row(w, b->first_row + r, &i);
        if (i >= w->seq.rows)
            return;
        float total = 0;
        EACH(key, VECTOR_KEYS)
            total += totals.each[key * TILE_BLOCK + r];
        const row_result result = finish_share(&own, whole, i, top.each[r], total, true);
        for (int d = 0; d < VALUE_DIM; d++)
            store_sum(&own, whole, i, result, d, ((const float *)b->sums[r])[d]);
    }
}

KERNEL attend(KERNEL_PARAMETERS) {
    FIND_WORK(w);
    if (is_idle(w) || w->split >= splits_of(w))
        return;
    const share s = share_of(w);
    const int rows_left = w->seq.rows * w->args.grid.fold - w->first_row;
    const int block_count = DIVIDE_UP(min(TILE_ROWS, rows_left), TILE_BLOCK);
    const int query_rows = w->seq.q_len * w->args.grid.fold - w->first_row;
    block blocks[TILE_ROWS / TILE_BLOCK];
    for (int n = 0; n < block_count; n++)
        start_block(w, &blocks[n], n * TILE_BLOCK);

    tile_rows rows[2];
    if (s.begin < s.end)
        find_rows(w, s.keys.any, s.begin, &rows[0]);
    for (int tile = s.begin, turn = 0; tile < s.end; turn ^= 1) {
        const int next = next_tile(s.keys.any, tile + TILE_KEYS, TILE_KEYS);
        find_rows(w, s.keys.any, next < s.end ? next : tile, &rows[turn ^ 1]);
        const bool plain = !dense_given(w) && covers(s.keys.all, tile, tile + TILE_KEYS);
        for (int n = 0; n < block_count && n * TILE_BLOCK < query_rows; n++)
            attend_block(w, &blocks[n], tile, plain, &rows[turn], &rows[turn ^ 1]);
        tile = next;
    }

    for (int n = 0; n < block_count; n++)
        finish_block(w, &blocks[n], s.whole);
}
