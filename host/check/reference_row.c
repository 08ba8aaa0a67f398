#include "host/check/reference_row.h"

#include <math.h>
#include <stdlib.h>

#include "cl/shared/philox.h"
#include "host/core/types.h"

clattn_status open_head(const layer *l, const call *c, head *x, clattn_error *error) {
    const size_t keys = (size_t)slot_count(&c->args) + 1;
    *x = (head){.l = l,
                .c = c,
                .k = calloc(keys, (size_t)l->head_dim * sizeof(float)),
                .v = calloc(keys, (size_t)l->value_dim * sizeof(float)),
                .keys = calloc(keys, sizeof(weighed_key))};
    return x->k && x->v && x->keys ? CLATTN_OK : NO_MEMORY(error);
}

void close_head(head *x) {
    free(x->k);
    free(x->v);
    free(x->keys);
}

static double per_head(const head *x, int array, double otherwise) {
    const float *values = array_on_host(x->c, array);
    return values ? values[x->h] : otherwise;
}

double sink_of(const head *x) {
    return per_head(x, OPERAND_SINKS, -INFINITY);
}

double bias_scale_of(const head *x) {
    return per_head(x, OPERAND_BIAS_SCALES, 1);
}

const void *query_row(const head *x, int tensor, int i) {
    return row_on_host(&x->c->operands[tensor], x->b, x->h, x->seq.q_start + i);
}

void widen_row(clattn_type type, const void *row, int count, float *floats) {
    for (int d = 0; d < count; d++)
        floats[d] = element_at(type, row, (size_t)d);
}

bool load_head(head *x, int64_t index) {
    const layer *l = x->l;
    const launch_args *args = &x->c->args;
    if (index >= (int64_t)args->batch * l->heads)
        return false;
    x->b = (int)(index / l->heads);
    x->h = (int)(index % l->heads);
    x->seq = sequence_on_host(x->c, x->b);
    x->key_count = args->draft_steps ? slot_count(args) - x->seq.left_pad : x->seq.kv_len;
    const int kv_head = x->h / gqa_group_of(l);
    const key_ranges any = keys_of_tile(&x->seq, 0, x->seq.q_len).any;
    for (int j = 0; j < x->key_count; j++) {
        if (!SEES(any, j) && j < draft_key(args, &x->seq, 0, 0))
            continue;
        const key_place at = place_of_key(args, &x->seq, array_on_host(x->c, OPERAND_PAGES),
                                          args->ring_turn.value > 0, x->b, j);
        widen_row(l->k_type, row_on_host(&x->c->operands[OPERAND_K], at.block, kv_head, at.row), l->head_dim,
                  x->k + (ptrdiff_t)j * l->head_dim);
        widen_row(l->v_type, row_on_host(&x->c->operands[OPERAND_V], at.block, kv_head, at.row), l->value_dim,
                  x->v + (ptrdiff_t)j * l->value_dim);
    }
    return true;
}

static double gain_of(const head *x, int i, int j) {
    const launch_args *args = &x->c->args;
    const philox_block counter = {(u32)j / 4, (u32)i, (u32)x->h, (u32)x->b};
    const bool dropped = args->drop_below && nth_word(philox(counter, args->seed), j % 4) < args->drop_below;
    return dropped ? 0 : args->dropout_gain;
}

/* With the score in the weight's place. */
static weighed_key score_key(const head *x, int i, int j) {
    const launch_args *args = &x->c->args;
    const unsigned char *mask = row_on_host(&x->c->operands[OPERAND_MASK], x->b, x->h, i);
    const void *biases = row_on_host(&x->c->operands[OPERAND_BIAS], x->b, x->h, i);
    const size_t column = (size_t)x->seq.left_pad + (size_t)j;
    const double bias = biases ? element_at(x->l->bias_type, biases, column) * bias_scale_of(x) : 0;
    if ((mask && !mask[column]) || bias == -INFINITY)
        return (weighed_key){.weight = -INFINITY};

    const float *k = x->k + (ptrdiff_t)j * x->l->head_dim;
    double score = 0, slope = args->scale;
    for (int d = 0; d < x->l->head_dim; d++)
        score += (double)x->q[d] * k[d];
    score *= args->scale;
    if (args->softcap > 0) {
        const double share = tanh(score / args->softcap);
        score = args->softcap * share;
        slope *= 1 - share * share;
    }
    score += bias - per_head(x, OPERAND_ALIBI, 0) * fabs((double)(query_position(&x->seq, i) - j));
    return (weighed_key){score, gain_of(x, i, j), slope};
}

double weigh_row(head *x, int i) {
    if (i < x->seq.q_len)
        widen_row(x->l->type, query_row(x, OPERAND_Q, i), x->l->head_dim, x->q);
    const key_ranges keys = keys_of_query(&x->seq, i);
    const double sink = sink_of(x);
    double row_max = sink;
    for (int j = 0; j < x->key_count; j++) {
        const bool seen = SEES(keys, j) || sees_draft(&x->c->args, &x->seq, i, x->seq.left_pad + j);
        x->keys[j] = seen ? score_key(x, i, j) : (weighed_key){.weight = -INFINITY};
        row_max = fmax(row_max, x->keys[j].weight);
    }

    double row_sum = sink == -INFINITY ? 0 : exp(sink - row_max);
    for (weighed_key *key = x->keys; key < x->keys + x->key_count; key++)
        row_sum += key->weight = key->weight == -INFINITY ? 0 : exp(key->weight - row_max);
    for (weighed_key *key = x->keys; key < x->keys + x->key_count; key++)
        key->weight = key->weight == 0 ? 0 : key->weight / row_sum;
    return row_max + log(row_sum);
}
