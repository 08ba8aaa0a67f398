/* What both backward schedules share. With P the weights, and D what dropout multiplies them by:
 *
 *     dS = P * (D * dot(dout, v) - delta) * the softcap's slope,   delta = dot(dout, out) - dlse
 *     dQ = scale * dS K,   dK = scale * dS' Q,   dV = (P * D)' dout
 *
 * The kernels run in this order: prepare_rows, query_gradients, key_gradients, draft_gradients,
 * sink_gradients. The schedule supplies the second and third. */
#ifndef CLATTN_COMMON_BACKWARD_H
#define CLATTN_COMMON_BACKWARD_H

#include "cl/common/saved_lse.h"
#include "cl/shared/workspace.h"

INLINE global float *record_of(const work *w, int i) {
    const ulong first = w->args.q_tokens ? w->seq.q_start : (ulong)w->b * w->args.q_len;
    return (global float *)start_of(w, OPERAND_WORKSPACE) +
           (w->h * records_per_head(&w->args) + first + i) * record_floats(&w->args);
}

/* A factor of 0 marks a row without weights, as one past the sequence's end is. */
INLINE float record_entry(const work *w, int i, int entry) {
    return i < w->seq.q_len ? record_of(w, i)[entry] : 0;
}

/* `dweight` is D * dot(dout, v). A hidden key may have made that NaN. */
INLINE floatv score_gradient(floatv weight, floatv dweight, floatv delta, floatv slope) {
    return weight == 0 ? 0 : weight * (dweight - delta) * slope;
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
        const float dlse = given(w, OPERAND_DLSE) ? *(global const float *)query_row(w, OPERAND_DLSE, i) : 0;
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
        record[RECORD_DSINK] = sink == -INFINITY ? 0 : -delta * scale.sink_share;
    }
}

/* A work-group takes one head of all sequences. */
KERNEL sink_gradients(KERNEL_PARAMETERS) {
    local uint scratch[GROUP_ITEMS];
    work own = WORK_OF_LAUNCH;
    own.h = own.args.grid.first_group + (uint)get_group_id(0);
    long_sum sum = {0, 0};
    for (own.b = 0; own.b < own.args.batch; own.b++) {
        find_sequence(&own);
        for (int i = item_id(); i < own.seq.q_len; i += GROUP_ITEMS)
            add_to_sum(&sum, record_of(&own, i)[RECORD_DSINK]);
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
