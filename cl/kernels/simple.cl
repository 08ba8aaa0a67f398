/* The plainest schedule, for any device: each work-item owns one query and takes its keys one at a time. */
#define SLICE_DIM ROUND_UP(VALUE_DIM, 4)
#include "cl/lib/parking.h"
#include "cl/lib/softmax.h"

INLINE void park_sums(global uchar *out, bool parked, float shrink, float *sums) {
    for (int d = 0; d < VALUE_DIM; d += 4) {
        const float4 earlier = parked ? parked_four(OPERAND_OUT, out, four_from(d)) * shrink : 0;
        vstore4(park_four(OPERAND_OUT, out, true, four_from(d), earlier, vload4(0, sums + d)), 0, sums + d);
    }
}

KERNEL attend(KERNEL_PARAMETERS) {
    FIND_WORK(w);
    const int i = w->first_row + (int)get_local_id(0);
    if (i >= w->seq.rows)
        return;

    const score_terms terms = score_terms_of(w);
    const key_ranges keys = disjoint(keys_of_query(&w->seq, i));
    global const uchar *q = query_row(w, OPERAND_Q, i);
    global uchar *out = query_row(w, OPERAND_OUT, i);
    softmax state = empty_softmax(), earlier = state;
    int terms_added = 0;
    bool parked = false;
    float sums[SLICE_DIM];
    for (int d = 0; d < SLICE_DIM; d++)
        sums[d] = 0;

    for (int j = next_tile(keys, 0, 1); j < keys.near_end; j = next_tile(keys, j + 1, 1)) {
        const float term = pair_term(w, true, i, j);
        if (term == -INFINITY)
            continue;
        global const uchar *k = key_row(w, OPERAND_K, j), *v = key_row(w, OPERAND_V, j);
        float product = 0;
        for (int d = 0; d < HEAD_DIM; d++)
            product += load_element(Q_TYPE, q, d) * load_element(K_TYPE, k, d);
        const float score = finish_score(terms, product * terms.dot_scale, distance_of(w, i, j)) + term;

        const float shrink = raise_top(&state, lagging_top(state, score));
        const float weight = weight_of(score, baseline(state.top));
        state.total += weight;
        const float kept = is_dropped(w, i, j) ? 0 : weight;
        for (int d = 0; d < VALUE_DIM; d++)
            sums[d] = sums[d] * shrink + kept * load_element(V_TYPE, v, d);
        /* Twice as often as elsewhere, since the total has as many terms as the sums, and loses as much. */
        if (++terms_added % (PARKING_TERMS / 2) == 0 && may_park(w)) {
            park_sums(out, parked, carry_total(&earlier, &state), sums);
            parked = true;
        }
    }

    const float shrink = carry_total(&earlier, &state);
    const row_result result = finish_row(w, i, earlier.top, earlier.total);
    for (int d = 0; d < VALUE_DIM; d++) {
        const float sum = sums[d] + (parked ? parked_element(OPERAND_OUT, out, d) * shrink : 0);
        store_element(Q_TYPE, out, d, OUTPUT_OF(result, sum));
    }
    store_lse(w, i, result.lse);
}
