/* Adds the keys of the draft steps to a finished forward pass over the others.
 *
 *     work-group:  a tile of queries
 *     work-item:   whole rows of (out, lse), each with its own key of every step */
#include "cl/common/saved_lse.h"

/* Steps whose weights wait in registers. The output is rounded once for each such run. */
#define RUN 8

INLINE void add_run(const work *w, score_terms terms, int i, int first_step) {
    const row_scale scale = scale_of_row(w, i, first_step, true);
    const float earlier_max = saved_lse(w, i) == -INFINITY ? -INFINITY : scale.base;
    const int steps = min(RUN, w->args.draft_steps - first_step);
    const int first_key = draft_key(&w->args, &w->seq, first_step, i);
    float weights[RUN], row_max = earlier_max;
    NO_UNROLL
    for (int step = 0; step < RUN; step++) {
        const int j = first_key + step * w->args.q_len;
        const float score = score_of_pair(w, terms, i, j, step < steps ? stored_term(w, i, j) : -INFINITY);
        EACH(n, RUN - 1)
            weights[n] = weights[n + 1]; /* a variable index would put them in memory */
        weights[RUN - 1] = score;
        row_max = fmax(row_max, score);
    }
    if (row_max == -INFINITY)
        return;

    const float earlier = weight_of(earlier_max, row_max) / (scale.factor == 0 ? 1 : scale.factor);
    float row_sum = earlier;
    EACH(n, RUN) {
        row_sum += weights[n] = weight_of(weights[n], row_max);
        if (n < steps)
            weights[n] *= dropout_factor(w, i, first_key + n * w->args.q_len) * value_scale(w);
    }
    *(global float *)query_row(w, OPERAND_LSE, i) = row_max * NATS_PER_SCORE + log(row_sum);

    global uchar *out = query_row(w, OPERAND_OUT, i);
    global const uchar *v = key_row(w, OPERAND_V, first_key);
    const ulong step_bytes = w->args.q_len * row_stride(w, OPERAND_V);
    NO_UNROLL
    for (int d = 0; d < VALUE_DIM; d += 8) {
        float8 acc = earlier * stream_eight(OPERAND_OUT, out, d);
        EACH(n, RUN) {
            if (weights[n] != 0)
                acc += weights[n] * stream_eight(OPERAND_V, v + n * step_bytes, d);
        }
        store_clipped8(Q_TYPE, out, d, VALUE_DIM, acc * (1 / row_sum));
    }
}

KERNEL drafts(KERNEL_PARAMETERS) {
    FIND_WORK(w);
    const score_terms terms = score_terms_of(w);
    EACH_OWN_ROW(i, w, w->seq.q_len)
        for (int step = 0; step < w->args.draft_steps; step += RUN)
            add_run(w, terms, i, step);
}
