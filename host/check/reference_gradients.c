/* The backward pass. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "host/check/reference.h"
#include "host/check/reference_row.h"
#include "host/check/tally.h"

enum { DQ, DK, DV, DSINKS, GRADIENT_COUNT };

typedef struct accumulators {
    double *dk, *dv; /* of one key head, by slot */
    double *dweights, *dsinks;
    tally tallies[GRADIENT_COUNT];
} accumulators;

static void differentiate_row(head *x, int i, accumulators *acc, double *dq) {
    const int head_dim = x->l->head_dim, value_dim = x->l->value_dim;
    const double lse = weigh_row(x, i);
    float dout[CLATTN_MAX_HEAD_DIM];
    widen_row(x->l->type, query_row(x, OPERAND_DOUT, i), value_dim, dout);
    const float *dlse = query_row(x, OPERAND_DLSE, i);
    double delta = dlse ? -*dlse : 0;
    for (ptrdiff_t j = 0; j < x->key_count; j++) {
        const weighed_key key = x->keys[j];
        double *dv = acc->dv + (x->seq.left_pad + j) * value_dim, dweight = 0;
        for (int d = 0; key.weight != 0 && d < value_dim; d++) {
            dweight += key.gain * dout[d] * x->v[j * value_dim + d];
            dv[d] += key.weight * key.gain * dout[d];
        }
        acc->dweights[j] = dweight;
        delta += key.weight * dweight;
    }
    for (ptrdiff_t j = 0; j < x->key_count; j++) {
        const double ddot = x->keys[j].weight * (acc->dweights[j] - delta) * x->keys[j].slope;
        double *dk = acc->dk + (x->seq.left_pad + j) * head_dim;
        for (int d = 0; x->keys[j].weight != 0 && d < head_dim; d++) {
            dq[d] += ddot * x->k[j * head_dim + d];
            dk[d] += ddot * x->q[d];
        }
    }
    if (sink_of(x) != -INFINITY)
        acc->dsinks[x->h] -= exp(sink_of(x) - lse) * delta;
}

/* Clears the sums for the next key head. */
static void compare_keys(tally *t, const head *x, int tensor, clattn_type type, int dim, double *expected) {
    const bool packed = has_operand(x->c, OPERAND_CU_KV);
    const int kv_head = x->h / (x->l->heads / x->l->kv_heads),
              slots = packed ? x->seq.kv_len : slot_count(&x->c->args);
    for (int slot = 0; slot < slots; slot++) {
        const void *got =
            row_on_host(&x->c->operands[tensor], x->b, kv_head, slot + (packed ? x->seq.kv_start : 0));
        compare_row(t, x->b, kv_head, slot, type, got, expected + (ptrdiff_t)slot * dim, dim);
    }
    memset(expected, 0, (size_t)slots * (size_t)dim * sizeof *expected);
}

static void compare_all(head *x, accumulators *acc) {
    const layer *l = x->l;
    for (int64_t n = 0; load_head(x, n); n++) {
        for (int i = 0; i < x->seq.rows; i++) {
            double dq[CLATTN_MAX_HEAD_DIM] = {0};
            if (i < x->seq.q_len)
                differentiate_row(x, i, acc, dq);
            compare_row(&acc->tallies[DQ], x->b, x->h, i, l->type, query_row(x, OPERAND_DQ, i), dq,
                        l->head_dim);
        }
        if ((x->h + 1) % (l->heads / l->kv_heads) == 0) {
            compare_keys(&acc->tallies[DK], x, OPERAND_DK, l->k_type, l->head_dim, acc->dk);
            compare_keys(&acc->tallies[DV], x, OPERAND_DV, l->v_type, l->value_dim, acc->dv);
        }
    }
    if (has_operand(x->c, OPERAND_DSINKS))
        compare_row(&acc->tallies[DSINKS], 0, 0, 0, CLATTN_F32, array_on_host(x->c, OPERAND_DSINKS),
                    acc->dsinks, l->heads);
}

clattn_status compare_gradients(const layer *l, const call *c, double *worst, clattn_error *error) {
    const size_t slots = (size_t)slot_count(&c->args) + 1;
    double *memory =
        calloc(slots * (size_t)(l->head_dim + l->value_dim + 1) + (size_t)l->heads, sizeof *memory);
    accumulators acc = {
        .tallies = {[DQ].name = "dq", [DK].name = "dk", [DV].name = "dv", [DSINKS].name = "dsinks"}};
    head x;
    clattn_status status = open_head(l, c, &x, error);
    status = status == CLATTN_OK && !memory ? NO_MEMORY(error) : status;
    if (status == CLATTN_OK) {
        acc.dk = memory;
        acc.dv = acc.dk + slots * (size_t)l->head_dim;
        acc.dweights = acc.dv + slots * (size_t)l->value_dim;
        acc.dsinks = acc.dweights + slots;
        compare_all(&x, &acc);
    }
    close_head(&x);
    free(memory);
    return status == CLATTN_OK ? judge(l, acc.tallies, GRADIENT_COUNT, 3, worst, error) : status;
}
