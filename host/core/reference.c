#include "host/core/reference.h"

#include <math.h>
#include <stdlib.h>

#include "host/core/types.h"

/* One head of one sequence, with its K and V as floats. */
typedef struct head {
    const layer *l;
    const call *c;
    int b, h;
    sequence seq;
    float *k, *v;
    double *scores;
} head;

/* The largest error so far in one output. */
typedef struct mismatch {
    const char *name;
    double error, got, expected;
    int b, h, i, d;
} mismatch;

static double per_head(const head *x, int array, double otherwise) {
    const float *values = array_on_host(x->c, array);
    return values ? values[x->h] : otherwise;
}

static const void *query_row(const head *x, int tensor, int i) {
    return row_on_host(&x->c->operands[tensor], x->b, x->h, x->seq.q_start + i);
}

static void widen(clattn_type type, const void *row, int count, float *floats) {
    for (int d = 0; d < count; d++)
        floats[d] = element_at(type, row, (size_t)d);
}

static void load_head(head *x, int b, int h) {
    const layer *l = x->l;
    x->b = b;
    x->h = h;
    x->seq = sequence_on_host(x->c, b);
    const int kv_head = h / (l->heads / l->kv_heads);
    const key_ranges any = keys_of_tile(&x->seq, 0, x->seq.q_len).any;
    for (int j = next_tile(any, 0, 1); j < any.near_end; j = next_tile(any, j + 1, 1)) {
        const key_place at = place_of_key(&x->c->args, &x->seq, array_on_host(x->c, OPERAND_PAGES),
                                          x->c->args.ring_turn.value > 0, b, j);
        widen(l->k_type, row_on_host(&x->c->operands[OPERAND_K], at.block, kv_head, at.row), l->head_dim,
              x->k + (ptrdiff_t)j * l->head_dim);
        widen(l->v_type, row_on_host(&x->c->operands[OPERAND_V], at.block, kv_head, at.row), l->value_dim,
              x->v + (ptrdiff_t)j * l->value_dim);
    }
}

static double score_of(const head *x, const float *q, int i, int j) {
    const unsigned char *mask = row_on_host(&x->c->operands[OPERAND_MASK], x->b, x->h, i);
    const void *biases = row_on_host(&x->c->operands[OPERAND_BIAS], x->b, x->h, i);
    const size_t column = (size_t)x->seq.left_pad + (size_t)j;
    const double bias = biases ? element_at(x->l->bias_type, biases, column) : 0;
    if ((mask && !mask[column]) || bias == -INFINITY)
        return -INFINITY;

    const float *k = x->k + (ptrdiff_t)j * x->l->head_dim;
    double score = 0;
    for (int d = 0; d < x->l->head_dim; d++)
        score += (double)q[d] * k[d];
    score *= x->c->args.scale;
    if (x->c->args.softcap > 0)
        score = x->c->args.softcap * tanh(score / x->c->args.softcap);
    return score + bias - per_head(x, OPERAND_ALIBI, 0) * fabs((double)(query_position(&x->seq, i) - j));
}

/* Adds query i's output to the zeroed `out`, and returns its log-sum-exp. */
static double attend(const head *x, int i, double *out) {
    float q[CLATTN_MAX_HEAD_DIM] = {0};
    widen(x->l->type, query_row(x, OPERAND_Q, i), x->l->head_dim, q);
    const key_ranges keys = keys_of_query(&x->seq, i);
    const double sink = per_head(x, OPERAND_SINKS, -INFINITY);
    double top = sink;
    for (int j = 0; j < x->seq.kv_len; j++) {
        x->scores[j] = SEES(keys, j) ? score_of(x, q, i, j) : -INFINITY;
        top = fmax(top, x->scores[j]);
    }

    double total = sink == -INFINITY ? 0 : exp(sink - top);
    for (int j = 0; j < x->seq.kv_len; j++) {
        if (x->scores[j] == -INFINITY)
            continue;
        const double weight = exp(x->scores[j] - top);
        total += weight;
        for (int d = 0; d < x->l->value_dim; d++)
            out[d] += weight * x->v[(ptrdiff_t)j * x->l->value_dim + d];
    }
    for (int d = 0; total != 0 && d < x->l->value_dim; d++)
        out[d] /= total;
    return top + log(total);
}

static void note(mismatch *worst, const head *x, int i, int d, double got, double expected,
                 double magnitude) {
    const bool same = got == expected || (isnan(got) && isnan(expected));
    const double difference = same ? 0 : fabs(got - expected) / magnitude;
    const double error = isnan(difference) ? INFINITY : difference;
    if (error > worst->error)
        *worst = (mismatch){worst->name, error, got, expected, x->b, x->h, i, d};
}

static double finite_size(double value) {
    return isfinite(value) ? fabs(value) : 0;
}

static mismatch find_worst(head *x) {
    const call *c = x->c;
    mismatch out = {.name = "out"}, lse = {.name = "lse"};
    double magnitude = 1;
    for (int64_t n = 0; n < (int64_t)c->args.batch * x->l->heads; n++) {
        load_head(x, (int)(n / x->l->heads), (int)(n % x->l->heads));
        for (int i = 0; i < x->seq.rows; i++) {
            double expected[CLATTN_MAX_HEAD_DIM] = {0};
            const double expected_lse = attend(x, i, expected);
            const void *got = query_row(x, OPERAND_OUT, i);
            for (int d = 0; d < x->l->value_dim; d++) {
                note(&out, x, i, d, element_at(x->l->type, got, (size_t)d), expected[d], 1);
                magnitude = fmax(magnitude, finite_size(expected[d]));
            }
            const float *got_lse = query_row(x, OPERAND_LSE, i);
            if (got_lse)
                note(&lse, x, i, 0, *got_lse, expected_lse, fmax(1, finite_size(expected_lse)));
        }
    }
    out.error /= magnitude;
    return out.error >= lse.error ? out : lse;
}

clattn_status compare_with_reference(const layer *l, const call *c, double *worst, clattn_error *error) {
    const size_t keys = (size_t)c->args.kv_len + 1;
    head x = {.l = l,
              .c = c,
              .k = calloc(keys, (size_t)l->head_dim * sizeof(float)),
              .v = calloc(keys, (size_t)l->value_dim * sizeof(float)),
              .scores = calloc(keys, sizeof(double))};
    const bool allocated = x.k && x.v && x.scores;
    const mismatch found = allocated ? find_worst(&x) : (mismatch){0};
    free(x.k);
    free(x.v);
    free(x.scores);
    if (!allocated)
        return NO_MEMORY(error);

    const double allowed =
        fmax(type_tolerance(l->type), fmax(type_tolerance(l->k_type), type_tolerance(l->v_type)));
    if (worst)
        *worst = found.error / allowed;
    if (found.error > allowed)
        return FAIL(error, CLATTN_WRONG_RESULT, "%s[%d, %d, %d, %d] is %.7g, but should be %.7g", found.name,
                    found.b, found.h, found.i, found.d, found.got, found.expected);
    return CLATTN_OK;
}
