/* Decoding on a CPU: few queries over a long cache. A work-group is one work-item.
 *
 *                          split 0        split 1       of one key head's cache
 *                     +--------------+--------------+
 *     head 0, query 0 |              |              |
 *     head 1, query 0 |  work-group  |  work-group  |   up to TILE_ROWS rows: the GQA group's queries
 *     head 0, query 1 |              |              |
 *                     +--------------+--------------+   the last to end combines the splits
 *
 * Where key heads lie side by side, a work-group may own a bundle of them, and takes each tile of keys from
 * them in turn.
 *
 * In both products lanes run along the head dimension, and K and V are read where they lie, for a block
 * of rows at once. In the softmax between them lanes run across keys. Memory is the limit, so it must never
 * rest: the products prefetch at an even pace. */
#include "cl/cpu/decode_integers.h"
#include "cl/cpu/last_split.h"
#include "cl/cpu/settled.h"

enum { SETTLE_TILES = 1024 / TILE_KEYS };

typedef struct settled_row {
    floatv acc[VALUE_VECTORS];
    settled_softmax state;
} settled_row;

typedef struct scratch {
    row rows[TILE_ROWS];
    settled_row settled[TILE_ROWS];
} scratch;

INLINE void start_row(const work *w, int index, SCRATCH row *r) {
    int i;
    const work own = work_of_row(w, index, &i);
    r->h = own.h;
    r->i = i;
    r->scoring = score_terms_of(&own);
    r->state = empty_softmax();
    for (int n = 0; n < HEAD_VECTORS; n++)
        r->q[n] = r->i < w->seq.q_len ? load_vector(Q_TYPE, query_row(&own, OPERAND_Q, r->i), n, HEAD_DIM) *
                                            r->scoring.dot_scale
                                      : 0;
    for (int n = 0; n < VALUE_VECTORS; n++)
        r->acc[n] = 0;
    if (DOTS_IN_INTEGERS)
        round_query(r);
}

INLINE void find_terms(const work *w, int i, int first_key, SCRATCH per_key *terms) {
    const key_ranges keys = keys_of_query(&w->seq, i);
    const bool is_stored = !has_mask_fn(w) && first_key + TILE_KEYS <= w->seq.kv_len;
    if (is_stored || !dense_given(w)) {
        NO_UNROLL
        for (int n = 0; n < KEY_VECTORS; n++) {
            const int j = first_key + n * LANES;
            const floatv stored = stored_terms(w, min(i, w->seq.q_len - 1), j);
            terms->vectors[n] = SEES(keys, j + LANE_NUMBERS) ? stored : -INFINITY;
        }
        return;
    }
    NO_UNROLL
    for (int key = 0; key < TILE_KEYS; key++)
        terms->each[key] = pair_term(w, SEES(keys, first_key + key), i, first_key + key);
}

/* Fills the rows' terms, and points the keys that no row sees, which may hold NaN, at one that some row does.
 * Returns false if there is none. */
OUT_OF_LINE bool mask_tile(const work *restrict w, SCRATCH row *rows, int count, int first_key, tile *t) {
    per_key shown = {{0}};
    NO_UNROLL
    for (int r = 0; r < count; r++) {
        FIND_ROW(own, i, w, r);
        find_terms(own, i, first_key, &rows[r].terms);
        EACH(n, KEY_VECTORS)
            shown.vectors[n] = rows[r].terms.vectors[n] != -INFINITY ? 1 : shown.vectors[n];
    }
    int stand_in = 0;
    while (stand_in < TILE_KEYS && shown.each[stand_in] == 0)
        stand_in++;
    if (stand_in == TILE_KEYS)
        return false;
    global const uchar *k = t->k[stand_in], *v = t->v[stand_in];
    for (int key = 0; key < TILE_KEYS; key++) {
        t->k[key] = shown.each[key] == 0 ? k : t->k[key];
        t->v[key] = shown.each[key] == 0 ? v : t->v[key];
    }
    return true;
}

/* LLVM would reorder the products, and spill their sums. A quantised block is left to it, or its scale would
 * be loaded again for each. */
INLINE void keep_in_order(int type, floatv *sum) {
    if (!IN_BLOCKS(type))
        *sum = opaque(*sum);
}

/* `q` lies in the first row. */
INLINE void dot_run(SCRATCH const floatv *q, int height, int width, global const uchar *const *k, int count,
                    floatv dots[TALL][WIDEST]) {
    EACH_BELOW(step, DIVIDE_UP(count, LANES), STEPS) {
        floatv queries[TALL];
        EACH_ROW(r)
            queries[r] = q[r * (sizeof(row) / sizeof(floatv)) + step];
        EACH_ACROSS(n) {
            const floatv elements = load_vector(K_TYPE, k[n], step, count);
            EACH_ROW(r) {
                dots[r][n] += queries[r] * elements;
                keep_in_order(K_TYPE, &dots[r][n]);
            }
        }
    }
}

/* Each row's products with the keys at `k`, lane by lane. */
INLINE void dot_keys(SCRATCH const row *rows, int height, int width, global const uchar *const *k,
                     floatv dots[TALL][WIDEST], pacer *pace) {
    /* One block at a time, or the compiler decodes too far ahead and spills. */
    enum { RUN = IN_BLOCKS(K_TYPE) && LANES == 8 ? 4 : STEPS, RUNS = HEAD_DIM / (RUN * LANES) };
    global const uchar *starts[WIDEST];
    EACH_ACROSS(n)
        starts[n] = k[n];
    SCRATCH const floatv *q = rows->q;
    NO_UNROLL
    for (int run = 0; run < RUNS; run++, q += RUN) {
        keep_pace(pace, height * width * RUN);
        dot_run(q, height, width, starts, RUN * LANES, dots);
        EACH_ACROSS(n)
            starts[n] += ROW_BYTES(K_TYPE, RUN * LANES);
    }
    if (HEAD_DIM % (RUN * LANES)) {
        keep_pace(pace, height * width * (HEAD_VECTORS - RUNS * RUN));
        dot_run(q, height, width, starts, HEAD_DIM % (RUN * LANES), dots);
    }
}

INLINE void score_block(SCRATCH row *rows, int height, const tile *t, pacer *pace) {
    const int width = WIDTH_FOR(height), parts = LANES / width;
    NO_UNROLL
    for (int n = 0; n < KEY_VECTORS; n++) {
        floatv reduced[TALL][LANES / WIDTH_FOR(TALL)];
        NO_UNROLL
        for (int part = 0; part < parts; part++) {
            floatv dots[TALL][WIDEST] = {{0}};
            if (DOTS_IN_INTEGERS)
                dot_integers(rows, height, width, &t->k[n * LANES + part * width], dots, pace);
            else
                dot_keys(rows, height, width, &t->k[n * LANES + part * width], dots, pace);
            EACH_ROW(r)
                reduced[r][part] = reduce_vectors(dots[r], width, 1);
        }
        EACH_ROW(r)
            rows[r].scores.vectors[n] =
                reduce_vectors(reduced[r], parts, width) * (DOTS_IN_INTEGERS ? rows[r].q_unit : 1);
    }
}

/* Turns a row's dot products into weights, in place. Its row_max seldom rises after the first tiles. */
INLINE void row_softmax(const work *w, SCRATCH row *r, int first_key, bool masked) {
    const floatv distances = distance_of(w, r->i, first_key) - VECTOR_OF(convert_float)(LANE_NUMBERS);
    floatv scores[KEY_VECTORS], tile_max = -INFINITY;
    EACH(n, KEY_VECTORS) {
        scores[n] = finish_score(r->scoring, r->scores.vectors[n], distances - (float)(n * LANES));
        if (masked)
            scores[n] = ADD_TERM(scores[n], r->terms.vectors[n]);
        tile_max = larger(scores[n], tile_max);
    }
    tile_max = largest(tile_max);
    if (tile_max.s0 > r->state.row_max.s0) {
        softmax state = r->state;
        const floatv rescale = raise_max(&state, tile_max);
        r->state = state;
        for (int n = 0; n < VALUE_VECTORS; n++)
            r->acc[n] *= rescale;
    }
    const floatv base = finite_max(r->state.row_max);
    floatv tile_sum = r->scores.vectors[0] = weight_of(scores[0], base);
    EACH(n, KEY_VECTORS - 1)
        tile_sum += r->scores.vectors[n + 1] = weight_of(scores[n + 1], base);
    r->state.row_sum += tile_sum;
}

INLINE void drop_row_weights(const work *w, SCRATCH row *r, int first_key) {
    NO_UNROLL
    for (int n = 0; n < KEY_VECTORS; n++) {
        const uintv j = VECTOR_OF(as_uint)(first_key + n * LANES + LANE_NUMBERS);
        const philox_block words = draw_four(w, (uint)r->h, (uint)r->i, j / 4);
        EACH(e, 4)
            r->scores.vectors[n] = j % 4 == e && DROPS(w, nth_word(words, e)) ? 0 : r->scores.vectors[n];
    }
}

/* Adds the values of keys [begin, end) of the tile to `width` vectors of each row's acc, from vector `d`. */
INLINE void accumulate_values(SCRATCH row *rows, int height, int width, int d, const tile *t, size_t begin,
                              size_t end, pacer *pace) {
    floatv acc[TALL][WIDEST];
    EACH_ROW(r)
        EACH_ACROSS(n)
            acc[r][n] = 0;
    NO_UNROLL
    for (size_t key = begin; key < end; key += STEPS) {
        keep_pace(pace, height * width * STEPS);
        EACH(step, STEPS) {
            global const uchar *v = (t->v + key)[step];
            floatv weights[TALL];
            EACH_ROW(r)
                weights[r] = (rows[r].scores.each + key)[step];
            EACH_ACROSS(n) {
                const floatv values = load_vector(V_TYPE, v, d + n, VALUE_DIM);
                EACH_ROW(r) {
                    acc[r][n] += weights[r] * values;
                    keep_in_order(V_TYPE, &acc[r][n]);
                }
            }
        }
    }
    EACH_ROW(r)
        EACH_ACROSS(n)
            rows[r].acc[d + n] += acc[r][n];
}

INLINE void accumulate_block(SCRATCH row *rows, int height, const tile *t, int stride, pacer *pace) {
    const int width = WIDTH_FOR(height), rest = VALUE_VECTORS % width;
    NO_UNROLL
    for (size_t key = 0; key < TILE_KEYS; key += stride) {
        NO_UNROLL
        for (int n = 0; n < VALUE_VECTORS / width; n++)
            accumulate_values(rows, height, width, n * width, t, key, key + stride, pace);
        if (rest)
            accumulate_values(rows, height, rest, VALUE_VECTORS - rest, t, key, key + stride, pace);
    }
}

typedef struct blocks {
    int tall_end, end; /* the rows in whole blocks, which may reach past the last query */
    int stride;        /* the keys that they need at a time */
} blocks;

/* Three rows are faster in a tall block than in shorter ones. A lone block waits for memory, so it keeps
 * close to the order of the addresses. */
INLINE blocks blocks_for(int rows) {
    const int tall_end = (ROUND_UP(rows, TILE_BLOCK) + 1) / TALL * TALL;
    const int end = max(tall_end, ROUND_UP(rows, TILE_BLOCK));
    const blocks b = {tall_end, end, end == (tall_end ? TALL : TILE_BLOCK) ? RUN_KEYS : TILE_KEYS};
    return b;
}

INLINE void attend_tile(const work *w, SCRATCH row *rows, blocks b, int first_key, bool masked, const tile *t,
                        pacer *pace) {
    for (int r = 0; r < b.tall_end; r += TALL)
        score_block(rows + r, TALL, t, pace);
    for (int r = b.tall_end; r < b.end && TILE_BLOCK < TALL; r += TILE_BLOCK)
        score_block(rows + r, TILE_BLOCK, t, pace);
    for (int r = 0; r < b.end; r++) {
        row_softmax(w, rows + r, first_key, masked);
        if (drops_any(w))
            drop_row_weights(w, rows + r, first_key);
    }
    for (int r = 0; r < b.tall_end; r += TALL) {
        if (FOLDS_SCALES)
            accumulate_folded(rows + r, t, pace);
        else
            accumulate_block(rows + r, TALL, t, b.stride, pace);
    }
    for (int r = b.tall_end; r < b.end && TILE_BLOCK < TALL; r += TILE_BLOCK)
        accumulate_block(rows + r, TILE_BLOCK, t, b.stride, pace);
}

OUT_OF_LINE void settle_rows(SCRATCH scratch *s, int count, bool first, bool last) {
    NO_UNROLL
    for (int r = 0; r < count; r++) {
        SCRATCH softmax *state = &s->rows[r].state;
        const long_softmax both = {
            state, s->rows[r].acc, &s->settled[r].state, s->settled[r].acc, VALUE_VECTORS, 1};
        if (first)
            clear_settled(both);
        state->row_sum = sum_of_lanes(state->row_sum);
        settle_softmax(both);
        if (last) {
            recall_settled(both);
            state->row_sum = LANE_NUMBERS == 0 ? state->row_sum : 0;
        }
    }
}

INLINE void store_decoded_row(const work *w, int index, SCRATCH const row *r, bool whole) {
    int i;
    const work own = work_of_row(w, index, &i);
    const row_result result =
        finish_split(&own, whole, i, r->state.row_max.s0, sum_of_lanes(r->state.row_sum), true);
    NO_UNROLL
    for (int d = 0; d < VALUE_DIM; d += 8)
        store_acc8(&own, whole, i, result, d, vload8(0, (SCRATCH const float *)r->acc + d));
}

/* For the first `count` rows of each head of the bundle. */
OUT_OF_LINE void combine_rows(const work *restrict w, int count) {
    const int splits = splits_of(w);
    if (!ends_last(w, splits))
        return;
    NO_UNROLL
    for (int n = 0; n < bundle_of(w) * count; n++) {
        int i;
        work own = work_of_row(w, n % count, &i);
        own.h += n / count * w->args.grid.gqa_group;
        combine_row(&own, i, splits);
    }
}

/* Moves `head` over the bundle, and `own` over each head's rows. */
#define EACH_HEAD(own)                                                                                       \
    for (SCRATCH row *own = (head.h = w->h, rows); own < rows + bundle_of(w) * pitch;                        \
         own += pitch, head.h += gqa_group)

OUT_OF_LINE void attend_split(const work *restrict w, SCRATCH scratch *restrict memory) {
    const kv_split s = kv_split_of(w);
    const int gqa_group = w->args.grid.gqa_group,
              outputs = min(w->seq.rows * gqa_group - w->first_row, TILE_ROWS);
    const blocks b = blocks_for(clamp(w->seq.q_len * gqa_group - w->first_row, 0, TILE_ROWS));
    const int pitch = max(b.end, outputs);
    work head = *w;
    SCRATCH row *rows = memory->rows;
    EACH_HEAD(own) {
        NO_UNROLL
        for (int r = 0; r < pitch; r++)
            start_row(&head, r, &own[r]);
    }

    decode_prefetcher ahead;
    start_prefetcher(w, &ahead, start_decode_walk(w, s), b.stride);
    uint walked = 0;
    for (; upcoming(w, &ahead); walked++) {
        if (is_stopped(w))
            return;
        if (walked && walked % SETTLE_TILES == 0)
            settle_rows(memory, bundle_of(w) * pitch, walked == SETTLE_TILES, false);
        const walk_step step = *upcoming(w, &ahead);
        EACH_HEAD(own) {
            pacer pace;
            tile *t = take_tile(w, &ahead, b.end * TILE_KEYS * (HEAD_VECTORS + VALUE_VECTORS), &pace);
            if (!step.masked || mask_tile(&head, own, b.end, step.first_key, t))
                attend_tile(w, own, b, step.first_key, step.masked, t, &pace);
        }
    }
    if (walked > SETTLE_TILES)
        settle_rows(memory, bundle_of(w) * pitch, false, true);

    EACH_HEAD(own) {
        NO_UNROLL
        for (int r = 0; r < outputs; r++)
            store_decoded_row(&head, r, &own[r], s.whole);
    }
    if (!s.whole)
        combine_rows(w, outputs);
}

KERNEL attend(KERNEL_PARAMETERS) {
    DECLARE_SCRATCH(memory);
    FIND_WORK(w);
    if (!is_idle(w) && w->split < splits_of(w))
        attend_split(w, memory);
}
