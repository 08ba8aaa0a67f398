/* The backward pass over the keys of the draft steps. Each belongs to one query, so a work-item that takes
 * that query of all the heads which share the key needs nobody else. */
#ifndef CLATTN_COMMON_DRAFT_GRADIENTS_H
#define CLATTN_COMMON_DRAFT_GRADIENTS_H

#include "cl/common/backward.h"

#if WITH_DRAFTS

/* Eights of a row that are summed at once. */
#define DRAFT_RUN (GROUP_ITEMS == 1 ? 8 : 1)

enum { DRAFT_WEIGHT, DRAFT_DSCORE };

INLINE global float *draft_record(const work *w, int i, int step) {
    return record_of(w, i) + RECORD_DRAFTS + 2 * step;
}

BRANCHING void record_draft(const work *w, int i, int step) {
    const int j = draft_key(&w->args, &w->seq, step, i);
    const float term = stored_term(w, i, j);
    global const float *record = record_of(w, i);
    float2 entries = 0;
    if (term != -INFINITY) {
        const score_terms terms = score_terms_of(w);
        const float scaled = scaled_dot(w, terms, i, j), kept = dropout_factor(w, i, j);
        const floatv weight = saved_weight(score_from(w, terms, i, j, scaled, term), record[RECORD_BASE],
                                           record[RECORD_FACTOR]);
        const float dweight =
            kept * dot_rows(OPERAND_DOUT, query_row(w, OPERAND_DOUT, i), OPERAND_V, key_row(w, OPERAND_V, j));
        const floatv dscore =
            score_gradient(weight, dweight, record[RECORD_DELTA], softcap_slope(terms, scaled));
        entries = (float2)(FIRST_LANE(weight) * kept, FIRST_LANE(dscore) * w->args.scale);
    }
    vstore2(entries, 0, draft_record(w, i, step));
}

BRANCHING void add_drafts_to_dq(const work *w, int i) {
    global uchar *dq = query_row(w, OPERAND_DQ, i);
    global const uchar *k = key_row(w, OPERAND_K, draft_key(&w->args, &w->seq, 0, i));
    global const float *dscores = draft_record(w, i, 0) + DRAFT_DSCORE;
    const ulong step_bytes = w->args.q_len * row_stride(w, OPERAND_K);
    const int steps = w->args.draft_steps;
    NO_UNROLL
    for (int d = 0; d < HEAD_DIM; d += 8 * DRAFT_RUN) {
        float8 acc[DRAFT_RUN];
        EACH(n, DRAFT_RUN)
            acc[n] = stream_eight(OPERAND_DQ, dq, d + 8 * n);
        NO_UNROLL
        for (int step = 0; step < steps; step++) {
            if (dscores[2 * step] != 0)
                EACH(n, DRAFT_RUN)
                    acc[n] += dscores[2 * step] * load_eight(OPERAND_K, k + step * step_bytes, d + 8 * n);
        }
        EACH(n, DRAFT_RUN) {
            if (d + 8 * n < HEAD_DIM)
                store_clipped8(Q_TYPE, dq, d + 8 * n, HEAD_DIM, acc[n]);
        }
    }
}

/* dK from Q or dV from dout, summed over the heads from the work-group's first. */
INLINE void store_draft_gradient(const work *w, int tensor, int source, int entry, int i, int step) {
    global uchar *to = key_row(w, tensor, draft_key(&w->args, &w->seq, step, i));
    global const uchar *from = query_row(w, source, i);
    global const float *factors = draft_record(w, i, step) + entry;
    const ulong head_bytes = w->args.strides[source].along[HEAD_AXIS];
    const ulong head_floats = records_per_head(&w->args) * record_floats(&w->args);
    const int heads = i < w->seq.q_len ? w->args.grid.gqa_group : 0;
    NO_UNROLL
    for (int d = 0; d < DIM_OF(tensor); d += 8 * DRAFT_RUN) {
        float8 acc[DRAFT_RUN] = {0};
        NO_UNROLL
        for (int h = 0; h < heads; h++) {
            if (factors[h * head_floats] != 0)
                EACH(n, DRAFT_RUN)
                    acc[n] += factors[h * head_floats] * load_eight(source, from + h * head_bytes, d + 8 * n);
        }
        EACH(n, DRAFT_RUN) {
            if (d + 8 * n < DIM_OF(tensor))
                store_streaming8(tensor, to, d + 8 * n, acc[n]);
        }
    }
}

KERNEL draft_gradients(KERNEL_PARAMETERS) {
    FIND_WORK(w);
    work own = *w;
    const int end_head = w->h + w->args.grid.gqa_group;
    /* A step at a time, so that a CPU's memory serves few streams. */
    for (int step = 0; step < w->args.draft_steps; step++) {
        EACH_OWN_ROW(i, w, w->args.q_len) {
            for (own.h = w->h; own.h < end_head && i < w->seq.q_len; own.h++)
                record_draft(&own, i, step);
            store_draft_gradient(w, OPERAND_DK, OPERAND_Q, DRAFT_DSCORE, i, step);
            store_draft_gradient(w, OPERAND_DV, OPERAND_DOUT, DRAFT_WEIGHT, i, step);
        }
    }
    for (own.h = w->h; own.h < end_head; own.h++)
        EACH_OWN_ROW(i, w, w->seq.q_len)
            add_drafts_to_dq(&own, i);
}

#endif
#endif
