/* Takes the rounding of `out` back out of dQ.
 *
 * delta comes from an `out` of 16 bits, so a row's dS do not add up to what they should. That drift times the
 * row's mean key ends up in dQ, and swamps it if the keys share a large part. So query_gradients adds up each
 * row's dS, and notes the key that has the largest. That key then stands in for the mean. */
#ifndef CLATTN_COMMON_DRIFT_H
#define CLATTN_COMMON_DRIFT_H

#include "cl/common/backward.h"

/* Of the dS before the softcap's slope. */
typedef struct drift {
    floatv sum, peak;
    intv key;
} drift;

INLINE drift add_to_drift(drift d, floatv gradient, int j) {
    const drift after = {d.sum + gradient, larger(d.peak, fabs(gradient)),
                         fabs(gradient) > d.peak ? j : d.key};
    return after;
}

INLINE void store_drift(const work *w, int i, float sum, float peak, int key) {
    global float *record = record_of(w, i);
    record[RECORD_DRIFT] = sum;
    record[RECORD_PEAK] = peak;
    ((global int *)record)[RECORD_PEAK_KEY] = key;
}

#if REMOVES_DRIFT

BRANCHING void remove_row_drift(const work *w, int i) {
    global const float *record = record_of(w, i);
    if (!(record[RECORD_PEAK] > 0))
        return;
    const int j = ((global const int *)record)[RECORD_PEAK_KEY];
    const score_terms terms = score_terms_of(w);
    const float share = record[RECORD_SINK_SHARE], due = dlse_of(w, i) + record[RECORD_DELTA] * share;
    const float slope = WITH_SOFTCAP ? FIRST_LANE(softcap_slope(terms, scaled_dot(w, terms, i, j))) : 1;
    const float excess = (record[RECORD_DRIFT] - due) * (1 - share) * slope * w->args.scale;
    global uchar *dq = query_row(w, OPERAND_DQ, i);
    global const uchar *k = key_row(w, OPERAND_K, j);
    NO_UNROLL
    for (int d = 0; d < HEAD_DIM; d += 8)
        store_clipped8(Q_TYPE, dq, d, HEAD_DIM,
                       stream_eight(OPERAND_DQ, dq, d) - excess * load_eight(OPERAND_K, k, d));
}

KERNEL remove_drift(KERNEL_PARAMETERS) {
    FIND_WORK(w);
    EACH_OWN_ROW(i, w, w->args.outputs_only_written ? 0 : w->seq.q_len)
        remove_row_drift(w, i);
}

#endif
#endif
