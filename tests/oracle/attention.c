#include "oracle/attention.h"

#include "oracle/dropout.h"

#include <math.h>

/* One query of one head. */
typedef struct query_row {
    const problem *p;
    int b, head, query;
} query_row;

static double *of_query(query_row at, const tensor *t) {
    return tensor_row(t, at.b, at.head, at.query);
}

static double *of_key(query_row at, const tensor *t, int slot) {
    return tensor_row(t, at.b, at.head / (at.p->q.heads / at.p->k.heads), slot);
}

static int key_in(query_row at, int slot) {
    return slot - at.p->sequences[at.b].left_pad;
}

static double dot(const double *a, const double *b, int count) {
    double sum = 0;
    for (int n = 0; n < count; n++)
        sum += a[n] * b[n];
    return sum;
}

static void add_multiple(double *sum, double factor, const double *values, int count) {
    for (int n = 0; n < count; n++)
        sum[n] += factor * values[n];
}

static double scale_of(const problem *p) {
    return p->scale != 0 ? p->scale : 1 / sqrt(p->q.columns);
}

static double scaled_product(query_row at, int slot) {
    const problem *p = at.p;
    return scale_of(p) * dot(of_query(at, &p->q), of_key(at, &p->k, slot), p->q.columns);
}

static double bias_scale(query_row at) {
    return at.p->bias_scales.values ? at.p->bias_scales.values[at.head] : 1;
}

static double score(query_row at, int slot) {
    const problem *p = at.p;
    double s = scaled_product(at, slot);
    if (p->softcap != 0)
        s = p->softcap * tanh(s / p->softcap);
    if (p->bias.values)
        s += of_query(at, &p->bias)[slot] * bias_scale(at);
    if (p->alibi.values) {
        int64_t position = oracle_position(&p->rules, &p->sequences[at.b], at.query);
        s -= p->alibi.values[at.head] * fabs((double)(position - key_in(at, slot)));
    }
    return s;
}

/* The derivative of the score by dot(q, k). */
static double score_slope(query_row at, int slot) {
    double cap = at.p->softcap;
    return scale_of(at.p) * (cap != 0 ? 1 - pow(tanh(scaled_product(at, slot) / cap), 2) : 1);
}

/* Fills in the share of every slot and then of the sink, and returns the log of the denominator. */
static double softmax(query_row at, double *shares) {
    const problem *p = at.p;
    int sink = p->k.rows;
    double largest = shares[sink] = p->sinks.values ? p->sinks.values[at.head] : -INFINITY;
    for (int slot = 0; slot < sink; slot++) {
        shares[slot] = oracle_sees(p, at.b, at.head, at.query, slot) ? score(at, slot) : -INFINITY;
        largest = shares[slot] > largest ? shares[slot] : largest;
    }
    double sum = 0;
    for (int n = 0; n <= sink; n++) {
        shares[n] = shares[n] == -INFINITY ? 0 : exp(shares[n] - largest);
        sum += shares[n];
    }
    for (int n = 0; n <= sink && sum > 0; n++)
        shares[n] /= sum;
    return largest + log(sum);
}

static double dropout_factor(query_row at, int slot) {
    return oracle_dropout_factor(at.p->dropout, at.p->dropout_seed, at.b, at.head, at.query,
                                 key_in(at, slot));
}

static void forward_row(query_row at, double *shares, result *r) {
    const problem *p = at.p;
    *of_query(at, &r->lse) = softmax(at, shares);
    for (int slot = 0; slot < p->k.rows; slot++) {
        if (shares[slot] == 0) /* its value may be NaN */
            continue;
        double weight = shares[slot] * dropout_factor(at, slot);
        add_multiple(of_query(at, &r->out), weight, of_key(at, &p->v, slot), p->v.columns);
        if (p->with_weights)
            of_query(at, &r->weights)[slot] = weight;
    }
}

static void backward_row(query_row at, double *shares, result *r) {
    const problem *p = at.p;
    if (at.query >= p->sequences[at.b].q_len)
        return;
    softmax(at, shares);
    const double *dout = of_query(at, &p->dout);
    /* What a rise of any logit does to the loss through the denominator, per unit of that logit's share. */
    double through_sum = p->dlse.values ? *of_query(at, &p->dlse) : 0;
    if (oracle_sees_any_key(p, at.b, at.head, at.query)) /* else out is constant, and dout may be NaN */
        through_sum -= dot(dout, of_query(at, &r->out), p->v.columns);
    for (int slot = 0; slot < p->k.rows; slot++) {
        if (shares[slot] == 0)
            continue;
        double kept = dropout_factor(at, slot);
        double dscore =
            shares[slot] * (kept * dot(dout, of_key(at, &p->v, slot), p->v.columns) + through_sum);
        if (p->bias.values)
            of_query(at, &r->dbias)[slot] += dscore * bias_scale(at);
        double dproduct = dscore * score_slope(at, slot);
        add_multiple(of_query(at, &r->dq), dproduct, of_key(at, &p->k, slot), p->k.columns);
        add_multiple(of_key(at, &r->dk, slot), dproduct, of_query(at, &p->q), p->q.columns);
        add_multiple(of_key(at, &r->dv, slot), shares[slot] * kept, dout, p->v.columns);
    }
    if (p->sinks.values)
        r->dsinks.values[at.head] += shares[p->k.rows] * through_sum;
}

static void for_each_row(const problem *p, void (*visit)(query_row, double *, result *), result *r) {
    tensor shares = tensor_new(1, 1, 1, p->k.rows + 1);
    for (int b = 0; b < p->q.batch; b++)
        for (int head = 0; head < p->q.heads; head++)
            for (int query = 0; query < p->q.rows; query++)
                visit((query_row){p, b, head, query}, shares.values, r);
    tensor_free(&shares);
}

result oracle_forward(const problem *p) {
    result r = {.out = tensor_like(&p->q, p->v.columns), .lse = tensor_like(&p->q, 1)};
    if (p->with_weights)
        r.weights = tensor_like(&p->q, p->k.rows);
    for_each_row(p, forward_row, &r);
    return r;
}

void oracle_backward(const problem *p, result *r) {
    r->dq = tensor_like(&p->q, p->q.columns);
    r->dk = tensor_like(&p->k, p->k.columns);
    r->dv = tensor_like(&p->v, p->v.columns);
    if (p->bias.values)
        r->dbias = tensor_like(&p->bias, p->bias.columns);
    if (p->sinks.values)
        r->dsinks = tensor_like(&p->sinks, p->q.heads);
    for_each_row(p, backward_row, r);
}

void result_free(result *r) {
    tensor *tensors[] = {&r->out, &r->lse, &r->weights, &r->dq, &r->dk, &r->dv, &r->dbias, &r->dsinks};
    for (size_t n = 0; n < sizeof tensors / sizeof tensors[0]; n++)
        tensor_free(tensors[n]);
}
