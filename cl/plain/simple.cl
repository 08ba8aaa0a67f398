/* The plainest schedule, for any device: each work-item owns one query and takes its keys one at a time.
 *
 *                      keys
 *     work-item 0:  Q  . . . . . . ->  acc, row_max, row_sum
 *     work-item 1:  Q  . . . . . . ->  acc, row_max, row_sum */
#include "cl/common/legs.h"
#include "cl/common/parking.h"
#include "cl/common/softmax.h"

/* Half as many as elsewhere, since row_sum has as many terms as acc, and loses as much. */
#define CARRY_TERMS (PARKING_TERMS / 2)

INLINE void park_acc(global uchar *out, bool parked, float rescale, float *acc) {
    for (int d = 0; d < VALUE_DIM; d += 4) {
        const float4 earlier = parked ? parked_four(OPERAND_OUT, out, four_from(d)) * rescale : 0;
        vstore4(park_four(OPERAND_OUT, out, true, four_from(d), earlier, vload4(0, acc + d)), 0, acc + d);
    }
}

typedef struct row_progress {
    int next_key, terms;
    softmax state, earlier;
} row_progress;

INLINE bool row_has_parked(const work *w, const row_progress *at) {
    return at->terms >= CARRY_TERMS && may_park(w);
}

ASSERT_PAUSE_QUADS(2 + SLICE_DIM / 4);

INLINE void keep_row(const work *w, pause_step step, row_progress *at, float *acc) {
    const pause p = pause_of(w, step, 0);
    const int4 counts = keep_ints(p, 0, (int4)(at->next_key, at->terms, 0, 0));
    const float4 states = keep_floats(
        p, 1, (float4)(at->state.row_max, at->state.row_sum, at->earlier.row_max, at->earlier.row_sum));
    const row_progress kept = {counts.x, counts.y, {states.x, states.y}, {states.z, states.w}};
    *at = kept;
    for (int n = 0; n < SLICE_DIM / 4; n++)
        vstore4(keep_floats(p, 2 + n, vload4(n, acc)), n, acc);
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
    row_progress at = {next_tile(keys, 0, 1), 0, empty_softmax(), empty_softmax()};
    float acc[SLICE_DIM];
    for (int d = 0; d < SLICE_DIM; d++)
        acc[d] = 0;
    if (resumes(w))
        keep_row(w, RESUME, &at, acc);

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

        const float rescale = raise_max(&at.state, lagging_max(at.state, score));
        const float weight = weight_of(score, finite_max(at.state.row_max));
        at.state.row_sum += weight;
        const float kept = is_dropped(w, i, j) ? 0 : weight;
        for (int d = 0; d < VALUE_DIM; d++)
            acc[d] = acc[d] * rescale + kept * load_element(V_TYPE, v, d);
        const bool parked = row_has_parked(w, &at);
        if (++at.terms % CARRY_TERMS == 0 && may_park(w))
            park_acc(out, parked, carry_row_sum(&at.earlier, &at.state), acc);
    }
    if (pauses(w)) {
        keep_row(w, PAUSE, &at, acc);
        return;
    }

    const float rescale = carry_row_sum(&at.earlier, &at.state);
    const row_result result = finish_row(w, i, at.earlier.row_max, at.earlier.row_sum);
    for (int d = 0; d < VALUE_DIM; d++) {
        const float whole =
            acc[d] + (row_has_parked(w, &at) ? parked_element(OPERAND_OUT, out, d) * rescale : 0);
        store_element(Q_TYPE, out, d, OUTPUT_OF(result, whole));
    }
    store_lse(w, i, result.lse);
}
