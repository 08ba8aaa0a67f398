/* The dense mask and the bias of a whole tile, for a GPU. No branch stands between the loads, and a work-item
 * takes each KEY_RUN of neighbouring keys in one, where the rows are aligned for that. */
#ifndef CLATTN_GPU_DENSE_TILE_H
#define CLATTN_GPU_DENSE_TILE_H

#include "cl/common/dense_mask.h"

#ifdef UNIT_LANES
#include "cl/gpu/mma/layout.h"
#else
#include "cl/gpu/fma_layout.h"
#endif

/* Pairs that the structured rules hide are read too, so they must exist. mask_fn may not be asked about them.
 */
INLINE bool takes_dense_tile(const work *w, int tile) {
    return (WITH_MASK || WITH_BIAS) && !has_mask_fn(w) && tile + TILE_KEYS <= w->seq.kv_len;
}

/* Where nothing comes between the scale and the bias, a score is one multiply-add of its dot product. With
 * 16-lane DPAS or without a matrix unit, the kernels would spill. Below, `factor` is what the scores are yet
 * to be scaled by. */
#if defined(UNIT_LANES) && !defined(UNIT_DPAS16)
#define FUSES_BIAS (WITH_BIAS && !WITH_SOFTCAP && !WITH_ALIBI)
/* A bias of -inf then hides the pair unaided, provided that the tile's dot products are finite. On Intel's
 * GPUs, the branch on that costs more than it saves. */
#define TESTS_DOTS (FUSES_BIAS && !ON_DPAS)
#else
#define FUSES_BIAS 0
#define TESTS_DOTS 0
#endif

/* Every path rounds alike, so that what a hidden key holds changes no bit. */
INLINE float with_term(float score, float factor, float term) {
    if (!FUSES_BIAS)
        return ADD_TERM(score, term);
    return term == -INFINITY ? -INFINITY : fma(score, factor, term);
}

/* One multiply-add tests two floats. Huge ones may fail, which only costs time. */
INLINE bool are_finite(const float *x, int count) {
    float probe = count % 2 ? x[count - 1] : 0;
    EACH(n, count / 2)
        probe += x[2 * n] * x[2 * n + 1];
    return fabs(probe) <= FLT_MAX;
}

INLINE bool runs_aligned(const work *w, int tensor, int element_bytes) {
    const int bytes = min(16, KEY_RUN * element_bytes);
    return KEY_RUN > 1 && rows_aligned(w, tensor, bytes) && w->seq.left_pad * element_bytes % bytes == 0;
}

INLINE void load_run(uint *words, global const uchar *from, int bytes) {
    if (bytes == 2)
        words[0] = *(global const ushort *)from;
    if (bytes == 4)
        words[0] = *(global const uint *)from;
    if (bytes == 8)
        vstore2(*(global const uint2 *)from, 0, words);
    EACH(n, bytes / 16)
        vstore4(((global const uint4 *)from)[n], n, words);
}

INLINE float bias_in_run(const uint *words, int e) {
    if (BIAS_TYPE == TYPE_F16 && KEY_RUN % 8 == 0) { /* or Intel's compiler may put `words` in memory */
        float eight[8];
        vstore8(widen8(TYPE_F16, as_ushort8(vload4(e / 8, words))), 0, eight);
        return eight[e % 8];
    }
    if (BIAS_TYPE == TYPE_F16)
        return vload_half(e, (const half *)words);
    return as_float(BIAS_TYPE == TYPE_F32 ? words[e]
                    : e % 2               ? words[e / 2] & 0xffff0000
                                          : widen_bf16(words[e / 2]));
}

/* In both, `first` is the entry of the work-item's first key. */
INLINE void add_bias(float *scores, float factor, float scale, global const uchar *first, bool aligned) {
    EACH(run, ITEM_KEYS / KEY_RUN) {
        global const uchar *from = first + ROW_BYTES(BIAS_TYPE, item_key(run * KEY_RUN) - item_key(0));
        uint words[KEY_RUN];
        if (aligned)
            load_run(words, from, ROW_BYTES(BIAS_TYPE, KEY_RUN));
        EACH(e, KEY_RUN) {
            const float stored = aligned ? bias_in_run(words, e) : load_element(BIAS_TYPE, from, e);
            const float bias = SCALED_BIAS(stored, scale);
            float *score = &scores[run * KEY_RUN + e];
            *score = TESTS_DOTS ? fma(*score, factor, bias) : with_term(*score, factor, bias);
        }
    }
}

INLINE void apply_mask(float *scores, global const uchar *first, bool aligned) {
    EACH(run, ITEM_KEYS / KEY_RUN) {
        global const uchar *from = first + (item_key(run * KEY_RUN) - item_key(0));
        uint words[KEY_RUN];
        if (aligned)
            load_run(words, from, KEY_RUN);
        EACH(e, KEY_RUN) {
            const bool shown = aligned ? words[e / 4] & 0xffU << e % 4 * 8 : from[e];
            scores[run * KEY_RUN + e] = shown ? scores[run * KEY_RUN + e] : -INFINITY;
        }
    }
}

/* For a work-item's scores of query i. A query past the sequence's end takes the last one's entries. */
INLINE void apply_dense_rules(const work *w, int i, int first_key, float factor, float *scores) {
    const int row = min(i, w->seq.q_len - 1), column = w->seq.left_pad + first_key;
    if (WITH_BIAS && given(w, OPERAND_BIAS)) {
        global const uchar *first = block_of(BIAS_TYPE, pair_row(w, OPERAND_BIAS, row), column);
        if (runs_aligned(w, OPERAND_BIAS, BLOCK_BYTES(BIAS_TYPE)))
            add_bias(scores, factor, bias_scale(w), first, true);
        else
            add_bias(scores, factor, bias_scale(w), first, false);
    }
    if (WITH_MASK && given(w, OPERAND_MASK)) {
        global const uchar *first = pair_row(w, OPERAND_MASK, row) + column;
        if (runs_aligned(w, OPERAND_MASK, 1))
            apply_mask(scores, first, true);
        else
            apply_mask(scores, first, false);
    }
}

#define PAIRS_AT_ONCE (ITEM_KEYS % 4 ? ITEM_KEYS : 4)

/* For any other tile, and with the structured rules too: query i sees `keys`. Unrolled, this would take more
 * registers than the products. So it is a loop, in which the scores move round past its place of work. */
INLINE void apply_pair_by_pair(const work *w, int i, key_ranges keys, int first_key, float factor,
                               float *scores) {
    NO_UNROLL
    for (int first = 0; first < ITEM_KEYS; first += PAIRS_AT_ONCE) {
        float done[PAIRS_AT_ONCE];
        EACH(n, PAIRS_AT_ONCE) {
            const int j = first_key + item_key(first + n) - item_key(0);
            const float term = pair_term(w, SEES(keys, j), i, j);
            done[n] = with_term(scores[n], factor, term);
        }
        EACH(n, ITEM_KEYS - PAIRS_AT_ONCE)
            scores[n] = scores[n + PAIRS_AT_ONCE];
        EACH(n, PAIRS_AT_ONCE)
            scores[ITEM_KEYS - PAIRS_AT_ONCE + n] = done[n];
    }
}

#endif
