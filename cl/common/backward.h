/* What the backward kernels share. With P the weights, and D what dropout multiplies them by:
 *
 *     dS = P * (D * dot(dout, v) - delta) * the softcap's slope,   delta = dot(dout, out) - dlse
 *     dQ = scale * dS K,   dK = scale * dS' Q,   dV = (P * D)' dout
 *
 * The kernels run in this order: prepare_rows, query_gradients, key_gradients, remove_drift,
 * draft_gradients, sink_gradients. The schedule supplies the second and third. */
#ifndef CLATTN_COMMON_BACKWARD_H
#define CLATTN_COMMON_BACKWARD_H

#include "cl/common/records.h"

INLINE float dlse_of(const work *w, int i) {
    return given(w, OPERAND_DLSE) ? *(global const float *)query_row(w, OPERAND_DLSE, i) : 0;
}

/* How many rows of dK and dV are the sequence's to write, and where each is. Those after its keys get zeros,
 * and wrap round to the left padding. */
INLINE int key_gradient_rows(const work *w) {
    return given(w, OPERAND_CU_KV) ? w->seq.kv_len : w->args.kv_len;
}

BRANCHING global uchar *key_gradient_row(const work *w, int tensor, int j) {
    return key_row(w, tensor, w->seq.left_pad + j < w->args.kv_len ? j : j - w->args.kv_len);
}

KERNEL prepare_rows(KERNEL_PARAMETERS) {
    FIND_WORK(w);
    const float sink = head_entry(w, OPERAND_SINKS, -INFINITY);
    EACH_OWN_ROW(i, w, w->seq.q_len) {
        global const uchar *dout = query_row(w, OPERAND_DOUT, i);
        const float dlse = dlse_of(w, i);
        const float through_out = dot_rows(OPERAND_DOUT, dout, OPERAND_OUT, query_row(w, OPERAND_OUT, i));
        /* Padding that a bias of the lowest float hides has a coarse lse, but no gradient. */
        const bool matters =
            !w->args.merged && (dlse != 0 || dot_rows(OPERAND_DOUT, dout, OPERAND_DOUT, dout) != 0);
        const row_scale scale = scale_of_row(w, i, w->args.draft_steps, matters);
        /* In a row without weights, Q and dout may hold anything. */
        const float delta = (scale.factor == 0 ? 0 : through_out) - dlse;
        global float *record = record_of(w, i);
        record[RECORD_BASE] = scale.base;
        record[RECORD_FACTOR] = scale.factor;
        record[RECORD_DELTA] = delta;
        record[RECORD_SINK_SHARE] = sink == -INFINITY ? 0 : scale.sink_share;
        record[RECORD_DRIFT] = record[RECORD_PEAK] = record[RECORD_PEAK_KEY] = 0;
    }
}

/* A work-group takes one head of all sequences. */
KERNEL sink_gradients(KERNEL_PARAMETERS) {
    local uint scratch[GROUP_ITEMS];
    WORK_OF_LAUNCH(own);
    own.h = own.args.grid.first_group + (uint)get_group_id(0);
    long_sum sum = {0, 0};
    for (own.b = 0; own.b < own.args.batch; own.b++) {
        find_sequence(&own);
        for (int i = item_id(); i < own.seq.q_len; i += GROUP_ITEMS) {
            global const float *record = record_of(&own, i);
            add_to_sum(
                &sum, record[RECORD_SINK_SHARE] == 0 ? 0 : -record[RECORD_DELTA] * record[RECORD_SINK_SHARE]);
        }
    }
    scratch[item_id()] = as_uint(sum.earlier);
    group_barrier();
    if (item_id() == 0) {
        for (int item = 1; item < GROUP_ITEMS; item++)
            add_to_sum(&sum, as_float(scratch[item]));
        ((global float *)start_of(&own, OPERAND_DSINKS))[own.h] = sum.earlier;
    }
}

#endif
