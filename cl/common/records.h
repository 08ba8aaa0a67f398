/* The record that the backward pass keeps of each query, in the workspace. */
#ifndef CLATTN_COMMON_RECORDS_H
#define CLATTN_COMMON_RECORDS_H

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

#endif
