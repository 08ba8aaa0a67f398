/* The plainest schedule, for any device: each work-item owns one query and takes its keys one at a time. */
#define SUBGROUP_LANES 0
#define SLICE_DIM ROUND_UP(VALUE_DIM, 4)
#include "cl/common/legs.h"
#include "cl/common/parking.h"
#include "cl/common/softmax.h"

/* Half as many as elsewhere, since the total has as many terms as the sums, and loses as much. */
#define CARRY_TERMS (PARKING_TERMS / 2)

INLINE void park_sums(global uchar *out, bool parked, float shrink, float *sums) {
    for (int d = 0; d < VALUE_DIM; d += 4) {
        const float4 earlier = parked ? parked_four(OPERAND_OUT, out, four_from(d)) * shrink : 0;
        vstore4(park_four(OPERAND_OUT, out, true, four_from(d), earlier, vload4(0, sums + d)), 0, sums + d);
    }
}

typedef struct progress {
    int next_key, terms;
    softmax state, earlier;
} progress;

INLINE bool has_parked(const work *w, const progress *at) {
    return at->terms >= CARRY_TERMS && may_park(w);
}

ASSERT_PAUSE_HOLDS(2 + SLICE_DIM / 4);

INLINE void keep_row(const work *w, pause_step step, progress *at, float *sums) {
    const pause p = pause_of(w, step, 0);
    const int4 counts = keep_ints(p, 0, (int4)(at->next_key, at->terms, 0, 0));
    const float4 states =
        keep_floats(p, 1, (float4)(at->state.top, at->state.total, at->earlier.top, at->earlier.total));
    const progress kept = {counts.x, counts.y, {states.x, states.y}, {states.z, states.w}};
    *at = kept;
    for (int n = 0; n < SLICE_DIM / 4; n++)
        vstore4(keep_floats(p, 2 + n, vload4(n, sums)), n, sums);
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
    progress at = {next_tile(keys, 0, 1), 0, empty_softmax(), empty_softmax()};
    float sums[SLICE_DIM];
    for (int d = 0; d < SLICE_DIM; d++)
        sums[d] = 0;
    if (resumes(w))
        keep_row(w, RESUME, &at, sums);

    for (const int end = min(keys.near_end, end_of_leg(w, at.next_key, 1)); at.next_key < end;) {
        const int j = at.next_key;
        at.next_key = next_tile(keys, j + 1, 1);
        const float term = pair_term(w, true, i, j);
        if (term == -INFINITY)
            continue;
        global const uchar *k = key_row(w, OPERAND_K, j), *v = key_row(w, OPERAND_V, j);
        float product = 0;
        for (int d = 0; d < HEAD_DIM; d++)
            product += load_element(Q_TYPE, q, d) * load_element(K_TYPE, k, d);
        const float score = finish_score(terms, product * terms.dot_scale, distance_of(w, i, j)) + term;

        const float shrink = raise_top(&at.state, lagging_top(at.state, score));
        const float weight = weight_of(score, baseline(at.state.top));
        at.state.total += weight;
        const float kept = is_dropped(w, i, j) ? 0 : weight;
        for (int d = 0; d < VALUE_DIM; d++)
            sums[d] = sums[d] * shrink + kept * load_element(V_TYPE, v, d);
        const bool parked = has_parked(w, &at);
        if (++at.terms % CARRY_TERMS == 0 && may_park(w))
            park_sums(out, parked, carry_total(&at.earlier, &at.state), sums);
    }
    if (pauses(w)) {
        keep_row(w, PAUSE, &at, sums);
        return;
    }

    const float shrink = carry_total(&at.earlier, &at.state);
    const row_result result = finish_row(w, i, at.earlier.top, at.earlier.total);
    for (int d = 0; d < VALUE_DIM; d++) {
        const float sum = sums[d] + (has_parked(w, &at) ? parked_element(OPERAND_OUT, out, d) * shrink : 0);
        store_element(Q_TYPE, out, d, OUTPUT_OF(result, sum));
    }
    store_lse(w, i, result.lse);
}
