/* Adds the keys of the draft steps to a finished forward pass over the others. A work-item takes whole rows.
 */
#include "cl/common/saved_lse.h"

/* Steps whose weights wait in registers. The output is rounded once for each such run. */
#define RUN 8

INLINE void add_run(const work *w, score_terms terms, int i, int first_step) {
    const row_scale scale = scale_of_row(w, i, first_step, true);
    const float earlier_top = saved_lse(w, i) == -INFINITY ? -INFINITY : scale.base;
    const int steps = min(RUN, w->args.draft_steps - first_step);
    const int first_key = draft_key(&w->args, &w->seq, first_step, i);
    float weights[RUN], top = earlier_top;
    NO_UNROLL
    for (int step = 0; step < RUN; step++) {
        const int j = first_key + step * w->args.q_len;
        const float score = score_of_pair(w, terms, i, j, step < steps ? stored_term(w, i, j) : -INFINITY);
        EACH(n, RUN - 1)
            weights[n] = weights[n + 1]; /* a variable index would put them in memory */
        weights[RUN - 1] = score;
        top = fmax(top, score);
    }
    if (top == -INFINITY)
        return;

    const float earlier = weight_of(earlier_top, top) / (scale.factor == 0 ? 1 : scale.factor);
    float total = earlier;
    EACH(n, RUN) {
        total += weights[n] = weight_of(weights[n], top);
        if (n < steps)
            weights[n] *= dropout_factor(w, i, first_key + n * w->args.q_len);
    }
    *(global float *)query_row(w, OPERAND_LSE, i) = top * NATS_PER_SCORE + log(total);

    global uchar *out = query_row(w, OPERAND_OUT, i);
    global const uchar *v = key_row(w, OPERAND_V, first_key);
    const ulong step_bytes = w->args.q_len * row_stride(w, OPERAND_V);
    NO_UNROLL
    for (int d = 0; d < VALUE_DIM; d += 8) {
        float8 sums = earlier * stream_eight(OPERAND_OUT, out, d);
        EACH(n, RUN) {
            if (weights[n] != 0)
                sums += weights[n] * stream_eight(OPERAND_V, v + n * step_bytes, d);
        }
        store_clipped8(Q_TYPE, out, d, VALUE_DIM, sums * (1 / total));
    }
}

KERNEL drafts(KERNEL_PARAMETERS) {
    FIND_WORK(w);
    const score_terms terms = score_terms_of(w);
    EACH_OWN_ROW(i, w, w->seq.q_len)
        for (int step = 0; step < w->args.draft_steps; step += RUN)
            add_run(w, terms, i, step);
}
