/* The backward pass. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "host/check/reference.h"
#include "host/check/reference_row.h"
#include "host/check/tally.h"

enum { DQ, DK, DV, DSINKS, DBIAS, GRADIENT_COUNT };

typedef struct accumulators {
    double *dk, *dv; /* of one key head, by slot */
    double *dweights, *dsinks;
    double *dbias; /* dense, in the operand's extents */
    tally tallies[GRADIENT_COUNT];
} accumulators;

static uint64_t dbias_rows(const call *c) {
    const uint64_t *extents = c->operands[OPERAND_DBIAS].extents;
    return has_operand(c, OPERAND_DBIAS) ? extents[BATCH_AXIS] * extents[HEAD_AXIS] * extents[ROW_AXIS] : 0;
}

static double *dbias_row(const call *c, const accumulators *acc, uint64_t b, uint64_t h, uint64_t i) {
    const uint64_t *extents = c->operands[OPERAND_DBIAS].extents;
    const uint64_t matrix = b % extents[BATCH_AXIS] * extents[HEAD_AXIS] + h % extents[HEAD_AXIS];
    return acc->dbias + (matrix * extents[ROW_AXIS] + i % extents[ROW_AXIS]) * (uint64_t)slot_count(&c->args);
}

static void add_to_dbias(const head *x, int i, double delta, const accumulators *acc) {
    double *row = dbias_row(x->c, acc, (uint64_t)x->b, (uint64_t)x->h, (uint64_t)i) + x->seq.left_pad;
    for (int j = 0; j < x->key_count; j++)
        row[j] += x->keys[j].weight * (acc->dweights[j] - delta) * bias_scale_of(x);
}

static void compare_dbias(const layer *l, const call *c, accumulators *acc) {
    const operand *o = &c->operands[OPERAND_DBIAS];
    for (uint64_t n = 0; n < dbias_rows(c); n++) {
        const uint64_t matrix = n / o->extents[ROW_AXIS], i = n % o->extents[ROW_AXIS];
        const uint64_t b = matrix / o->extents[HEAD_AXIS], h = matrix % o->extents[HEAD_AXIS];
        compare_row(&acc->tallies[DBIAS], (int)b, (int)h, (int)i, l->bias_type,
                    row_on_host(o, (int)b, (int)h, (int)i), dbias_row(c, acc, b, h, i), slot_count(&c->args));
    }
}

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
    if (has_operand(x->c, OPERAND_DBIAS))
        add_to_dbias(x, i, delta, acc);
    if (sink_of(x) != -INFINITY)
        acc->dsinks[x->h] -= exp(sink_of(x) - lse) * delta;
}

/* Clears the sums for the next key head. */
static void compare_keys(tally *t, const head *x, int tensor, clattn_type type, int dim, double *expected) {
    const bool packed = has_operand(x->c, OPERAND_CU_KV);
    const int kv_head = x->h / gqa_group_of(x->l), slots = packed ? x->seq.kv_len : slot_count(&x->c->args);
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
        if ((x->h + 1) % gqa_group_of(l) == 0) {
            compare_keys(&acc->tallies[DK], x, OPERAND_DK, l->k_type, l->head_dim, acc->dk);
            compare_keys(&acc->tallies[DV], x, OPERAND_DV, l->v_type, l->value_dim, acc->dv);
        }
    }
    compare_dbias(l, x->c, acc);
    if (has_operand(x->c, OPERAND_DSINKS))
        compare_row(&acc->tallies[DSINKS], 0, 0, 0, CLATTN_F32, array_on_host(x->c, OPERAND_DSINKS),
                    acc->dsinks, l->heads);
}

clattn_status compare_gradients(const layer *l, const call *c, double *worst, clattn_error *error) {
    const size_t slots = (size_t)slot_count(&c->args) + 1;
    double *memory =
        calloc(slots * ((size_t)(l->head_dim + l->value_dim + 1) + dbias_rows(c)) + (size_t)l->heads,
               sizeof *memory);
    accumulators acc = {.tallies = {[DQ].name = "dq",
                                    [DK].name = "dk",
                                    [DV].name = "dv",
                                    [DSINKS].name = "dsinks",
                                    [DBIAS].name = "dbias"}};
    head x;
    clattn_status status = open_head(l, c, &x, error);
    status = status == CLATTN_OK && !memory ? NO_MEMORY(error) : status;
    if (status == CLATTN_OK) {
        acc.dk = memory;
        acc.dv = acc.dk + slots * (size_t)l->head_dim;
        acc.dweights = acc.dv + slots * (size_t)l->value_dim;
        acc.dsinks = acc.dweights + slots;
        acc.dbias = acc.dsinks + l->heads;
        compare_all(&x, &acc);
    }
    close_head(&x);
    free(memory);
    return status == CLATTN_OK ? judge(l, acc.tallies, GRADIENT_COUNT, 3, worst, error) : status;
}
