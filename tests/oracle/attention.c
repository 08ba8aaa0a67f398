#include "oracle/attention.h"

#include "oracle/mask_fn.h"

#include <math.h>

bool oracle_sees(const problem *p, int b, int head, int query, int slot) {
    const sequence *s = &p->sequences[b];
    int key = slot - s->left_pad;
    return oracle_allows(&p->rules, s, query, key) &&
           (!p->mask.values || tensor_row(&p->mask, b, head, query)[slot] != 0) &&
           (!p->bias.values || tensor_row(&p->bias, b, head, query)[slot] != -INFINITY) &&
           (!p->aux.values ||
            oracle_mask_fn(p->aux.values, b, head, query, oracle_position(&p->rules, s, query), key));
}

bool oracle_any_query_sees(const problem *p, int b, int slot) {
    for (int head = 0; head < p->q.heads; head++)
        for (int query = 0; query < p->sequences[b].q_len; query++)
            if (oracle_sees(p, b, head, query, slot))
                return true;
    return false;
}

static int key_head(const problem *p, int head) {
    return head / (p->q.heads / p->k.heads);
}

static double score(const problem *p, int b, int head, int query, int slot) {
    const double *q = tensor_row(&p->q, b, head, query);
    const double *k = tensor_row(&p->k, b, key_head(p, head), slot);
    double dot = 0;
    for (int d = 0; d < p->q.columns; d++)
        dot += q[d] * k[d];

    double s = dot * (p->scale != 0 ? p->scale : 1 / sqrt(p->q.columns));
    if (p->softcap != 0)
        s = p->softcap * tanh(s / p->softcap);
    if (p->bias.values)
        s += tensor_row(&p->bias, b, head, query)[slot];
    if (p->alibi.values) {
        int64_t position = oracle_position(&p->rules, &p->sequences[b], query);
        s -= p->alibi.values[head] * fabs((double)(position - (slot - p->sequences[b].left_pad)));
    }
    return s;
}

/* Fills one query's weight for every slot, and returns the log of the denominator. */
static double softmax_row(const problem *p, int b, int head, int query, double *weights) {
    double sink = p->sinks.values ? p->sinks.values[head] : -INFINITY;
    double largest = sink;
    for (int slot = 0; slot < p->k.rows; slot++) {
        weights[slot] = oracle_sees(p, b, head, query, slot) ? score(p, b, head, query, slot) : -INFINITY;
        largest = fmax(largest, weights[slot]);
    }
    double shift = largest == -INFINITY ? 0 : largest;
    double sum = exp(sink - shift);
    for (int slot = 0; slot < p->k.rows; slot++) {
        weights[slot] = exp(weights[slot] - shift);
        sum += weights[slot];
    }
    for (int slot = 0; slot < p->k.rows && sum > 0; slot++)
        weights[slot] /= sum;
    return shift + log(sum);
}

static void add_values(const problem *p, int b, int head, const double *weights, double *out) {
    for (int slot = 0; slot < p->v.rows; slot++) {
        if (weights[slot] == 0)
            continue;
        const double *v = tensor_row(&p->v, b, key_head(p, head), slot);
        for (int d = 0; d < p->v.columns; d++)
            out[d] += weights[slot] * v[d];
    }
}

result oracle_forward(const problem *p) {
    const tensor *q = &p->q;
    result r = {.out = tensor_new(q->batch, q->heads, q->rows, p->v.columns),
                .lse = tensor_new(q->batch, q->heads, q->rows, 1)};
    tensor weights = tensor_new(1, 1, 1, p->k.rows);
    for (int b = 0; b < q->batch; b++)
        for (int head = 0; head < q->heads; head++)
            for (int query = 0; query < q->rows; query++) {
                *tensor_row(&r.lse, b, head, query) = softmax_row(p, b, head, query, weights.values);
                add_values(p, b, head, weights.values, tensor_row(&r.out, b, head, query));
            }
    tensor_free(&weights);
    return r;
}

void problem_free(problem *p) {
    tensor *tensors[] = {&p->q, &p->k, &p->v, &p->alibi, &p->sinks, &p->mask, &p->bias, &p->aux};
    for (size_t n = 0; n < sizeof tensors / sizeof tensors[0]; n++)
        tensor_free(tensors[n]);
}

void result_free(result *r) {
    tensor_free(&r->out);
    tensor_free(&r->lse);
}
