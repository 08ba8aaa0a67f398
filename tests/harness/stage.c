/* From a trial's problem to memory and arguments. */
#include "harness/rules.h"
#include "harness/trial.h"
#include "oracle/mask_fn.h"

#include <math.h>

#define K_SCALE 0.25F
#define V_SCALE 8.0F

static void poison_row(tensor *t, int b, int row) {
    for (int head = 0; head < t->heads; head++)
        for (int column = 0; column < t->columns; column++)
            tensor_row(t, b, head, row)[column] = NAN;
}

static void poison_unused_rows(problem *p) {
    for (int b = 0; b < p->q.batch; b++) {
        for (int query = p->sequences[b].q_len; query < p->q.rows; query++) {
            poison_row(&p->q, b, query);
            poison_row(&p->dout, b, query);
            poison_row(&p->dlse, b, query);
        }
        for (int slot = 0; slot < p->k.rows; slot++)
            if (!oracle_any_query_sees(p, b, slot)) {
                poison_row(&p->k, b, slot);
                poison_row(&p->v, b, slot);
            }
    }
}

static void poison_idle_queries(problem *p) {
    tensor *inputs[] = {&p->q, &p->dout};
    for (int row = 0; row < p->q.batch * p->q.heads * p->q.rows; row++) {
        int matrix = row / p->q.rows;
        if (oracle_sees_any_key(p, matrix / p->q.heads, matrix % p->q.heads, row % p->q.rows))
            continue;
        for (size_t n = 0; n < sizeof inputs / sizeof inputs[0]; n++)
            for (int column = 0; column < inputs[n]->columns; column++)
                inputs[n]->values[(size_t)row * inputs[n]->columns + column] = NAN;
    }
}

bool trial_is_packed(const trial *t, operand which) {
    if (which == K || which == V || which == DK || which == DV)
        return t->arrangement.keys == PACKED;
    return t->arrangement.packed_queries && which < FIRST_ARRAY && which != MASK && which != BIAS &&
           which != WEIGHTS && which != DBIAS;
}

clattn_tensor *trial_tensor(trial *t, operand which) {
    clattn_args *a = &t->args;
    clattn_gradients *g = &t->gradients;
    clattn_tensor *fields[FIRST_ARRAY] = {&a->q,    &a->k,    &a->v,       &a->out,  &a->lse,
                                          &a->mask, &a->bias, &a->weights, &g->dout, &g->dlse,
                                          &g->dq,   &g->dk,   &g->dv,      &g->dbias};
    return fields[which];
}

clattn_array *trial_array(trial *t, operand which) {
    clattn_args *a = &t->args;
    clattn_array *fields[OPERAND_COUNT - FIRST_ARRAY] = {
        &t->gradients.dsinks, &a->alibi,    &a->sinks, &a->bias_scales, &a->q_lens,     &a->kv_lens,
        &a->left_pad,         &a->prefixes, &a->cu_q,  &a->cu_kv,       &a->page_table, &a->aux};
    return fields[which - FIRST_ARRAY];
}

static void order_packed_axes(trial *t) {
    for (operand n = 0; n < OPERAND_COUNT; n++)
        if (trial_is_packed(t, n))
            t->places[n].order = n == LSE || n == DLSE ? HEADS_THEN_ROWS : ROWS_THEN_HEADS;
}

static clattn_tensor stage_input(trial *t, operand which, const tensor *values, format f) {
    t->stored[which] = storage_for_input(t->layer->device, values, f, t->places[which]);
    return t->stored[which].view;
}

static clattn_tensor stage_output(trial *t, operand which, tensor shape, int columns, format f) {
    shape.columns = columns;
    t->stored[which] = storage_for_output(t->layer->device, &shape, f, t->places[which]);
    return t->stored[which].view;
}

/* A mask or a bias. Only strides can say that it is broadcast. */
static clattn_tensor stage_pairwise(trial *t, operand which, const tensor *values, format f) {
    const tensor *q = &t->problem.q;
    if (values->batch != q->batch || values->heads != q->heads || values->rows != q->rows)
        t->places[which].layout = CLATTN_STRIDED;
    return stage_input(t, which, values, f);
}

static clattn_array stage_array(trial *t, operand which, const tensor *values, format f) {
    stage_input(t, which, values, f);
    return storage_as_array(&t->stored[which]);
}

static int32_t table_entry(const sequence *s, operand which) {
    return which == Q_LENS     ? s->q_len
           : which == KV_LENS  ? s->kv_len
           : which == LEFT_PAD ? s->left_pad
                               : s->prefix;
}

static bool needs_table(const trial *t, operand which) {
    const problem *p = &t->problem;
    if (which == PREFIXES)
        return p->rules.own_prefixes;
    if ((which == Q_LENS && t->arrangement.packed_queries) ||
        (which == KV_LENS && t->arrangement.keys == PACKED))
        return t->arrangement.gap > 0;
    if (which == LEFT_PAD && t->arrangement.keys != PADDED)
        return false;
    bool needed = t->all_tables;
    for (int b = 0; b < p->q.batch; b++) {
        sequence defaults = {.q_len = p->q.rows, .kv_len = oracle_first_draft(p) - p->sequences[b].left_pad};
        needed = needed || table_entry(&p->sequences[b], which) != table_entry(&defaults, which);
    }
    return needed;
}

static clattn_array stage_table(trial *t, operand which) {
    if (!needs_table(t, which))
        return (clattn_array){0};
    double entries[MAX_BATCH];
    tensor table = {1, 1, 1, t->problem.q.batch, entries};
    for (int b = 0; b < table.columns; b++)
        entries[b] = table_entry(&t->problem.sequences[b], which);
    return stage_array(t, which, &table, FORMAT_INT32);
}

static void stage_queries(trial *t, const tensor *q) {
    const clattn_plan_options *o = &t->layer->options;
    t->args.q = stage_input(t, Q, q, format_of(o->type));
    t->args.out = stage_output(t, OUT, *q, o->value_dim, format_of(o->type));
    if (!t->without_lse)
        t->args.lse = stage_output(t, LSE, *q, 1, FORMAT_F32);
}

static void stage_packed_queries(trial *t) {
    tensor offsets = query_offsets(&t->problem, &t->arrangement);
    tensor q = packed(&t->problem.q, &offsets, t->arrangement.gap);
    stage_queries(t, &q);
    t->args.cu_q = stage_array(t, CU_Q, &offsets, FORMAT_INT32);
    t->args.q_tokens = q.rows;
    tensor_free(&q);
    tensor_free(&offsets);
}

/* The problem keeps the values, and f8 stores them over a scale. A power of two leaves them exact. */
static float scale_down(tensor *values, clattn_type type, float scale) {
    if (type != CLATTN_F8_E4M3)
        return 0;
    for (size_t n = 0; n < tensor_count(values); n++)
        values->values[n] /= scale;
    return scale;
}

/* Frees both tensors. */
static void stage_keys(trial *t, tensor k, tensor v) {
    t->args.k_scale = scale_down(&k, t->layer->options.k_type, K_SCALE);
    t->args.v_scale = scale_down(&v, t->layer->options.v_type, V_SCALE);
    t->args.k = stage_input(t, K, &k, format_of(t->layer->options.k_type));
    t->args.v = stage_input(t, V, &v, format_of(t->layer->options.v_type));
    tensor_free(&k);
    tensor_free(&v);
}

static void stage_padded_keys(trial *t) {
    stage_keys(t, tensor_clone(&t->problem.k), tensor_clone(&t->problem.v));
}

static void stage_packed_keys(trial *t) {
    const problem *p = &t->problem;
    tensor offsets = key_offsets(p, &t->arrangement);
    stage_keys(t, packed(&p->k, &offsets, t->arrangement.gap), packed(&p->v, &offsets, t->arrangement.gap));
    t->args.cu_kv = stage_array(t, CU_KV, &offsets, FORMAT_INT32);
    t->args.kv_tokens = t->stored[K].shape.rows;
    tensor_free(&offsets);
}

static void stage_pages(trial *t) {
    const problem *p = &t->problem;
    int page_size = t->arrangement.page_size;
    tensor table = page_table(p, &t->arrangement);
    stage_keys(t, paged(p, &p->k, &table, page_size), paged(p, &p->v, &table, page_size));
    const tensor entries = {1, 1, 1, (int)tensor_count(&table), table.values};
    t->args.page_table = stage_array(t, PAGE_TABLE, &entries, FORMAT_INT32);
    t->args.page_size = page_size;
    t->args.page_count = t->stored[K].shape.batch;
    t->args.page_table_width = t->arrangement.spare ? table.columns : 0;
    tensor_free(&table);
}

static void stage_rings(trial *t) {
    const problem *p = &t->problem;
    int slots = t->arrangement.ring_slots;
    stage_keys(t, in_rings(p, &p->k, slots), in_rings(p, &p->v, slots));
    t->args.ring_slots = slots;
}

/* A tensor with a row for each query, which may be absent. */
static clattn_tensor stage_beside_queries(trial *t, operand which, const tensor *values, format f) {
    if (!t->arrangement.packed_queries || !values->values)
        return stage_input(t, which, values, f);
    tensor offsets = query_offsets(&t->problem, &t->arrangement);
    tensor tokens = packed(values, &offsets, t->arrangement.gap);
    stage_input(t, which, &tokens, f);
    tensor_free(&tokens);
    tensor_free(&offsets);
    return t->stored[which].view;
}

static clattn_tensor stage_gradient(trial *t, operand which, operand of) {
    const storage *input = &t->stored[of];
    return stage_output(t, which, input->shape, input->shape.columns, input->format);
}

static clattn_tensor stage_dbias(trial *t) {
    const clattn_tensor *bias = &t->args.bias;
    t->places[DBIAS].layout = bias->layout;
    stage_gradient(t, DBIAS, BIAS);
    clattn_tensor *dbias = &t->stored[DBIAS].view;
    dbias->batch_stride *= bias->batch_stride != 0;
    dbias->head_stride *= bias->head_stride != 0;
    dbias->row_stride *= bias->row_stride != 0;
    return *dbias;
}

static void stage_gradients(trial *t) {
    t->gradients = (clattn_gradients){
        .size = sizeof t->gradients,
        .dout = stage_beside_queries(t, DOUT, &t->problem.dout, t->stored[OUT].format),
        .dlse = stage_beside_queries(t, DLSE, &t->problem.dlse, FORMAT_F32),
        .dq = stage_gradient(t, DQ, Q),
        .dk = stage_gradient(t, DK, K),
        .dv = stage_gradient(t, DV, V),
    };
    if (t->problem.bias.values && t->layer->options.features & CLATTN_WITH_DBIAS)
        t->gradients.dbias = stage_dbias(t);
    if (t->problem.sinks.values && !t->without_dsinks) {
        stage_gradient(t, DSINKS, SINKS);
        t->gradients.dsinks = storage_as_array(&t->stored[DSINKS]);
    }
}

/* Tests write simple numbers into K and V, and blocks do not hold even those exactly. */
static void round_if_quantised(tensor *values, clattn_type type, float scale) {
    scale_down(values, type, scale);
    if (is_quantised(format_of(type)))
        round_rows(format_of(type), values);
    scale_down(values, type, 1 / scale);
}

void trial_stage(trial *t) {
    problem *p = &t->problem;
    const clattn_plan_options *o = &t->layer->options;
    if (o->mask_fn && !p->aux.values) {
        p->aux = tensor_new(1, 1, 1, 1);
        p->aux.values[0] = ALLOW_ALL;
    }
    round_if_quantised(&p->k, o->k_type, K_SCALE);
    round_if_quantised(&p->v, o->v_type, V_SCALE);
    if (!t->spares_unused_rows)
        poison_unused_rows(p);
    if (t->spoils_idle_queries)
        poison_idle_queries(p);
    order_packed_axes(t);
    t->args = (clattn_args){
        .size = sizeof t->args,
        .batch = p->q.batch,
        .q_len = p->q.rows,
        .kv_len = p->k.rows,
        .q_lens = stage_table(t, Q_LENS),
        .kv_lens = stage_table(t, KV_LENS),
        .left_pad = stage_table(t, LEFT_PAD),
        .prefixes = stage_table(t, PREFIXES),
        .scale = (float)p->scale,
        .softcap = (float)p->softcap,
        .alibi = stage_array(t, ALIBI, &p->alibi, FORMAT_F32),
        .sinks = stage_array(t, SINKS, &p->sinks, FORMAT_F32),
        .bias_scales = stage_array(t, BIAS_SCALES, &p->bias_scales, FORMAT_F32),
        .mask = stage_pairwise(t, MASK, &p->mask, FORMAT_BYTE),
        .bias = stage_pairwise(t, BIAS, &p->bias, format_of(o->bias_type)),
        .aux = stage_array(t, AUX, &p->aux, FORMAT_INT32),
        .aux_length = p->aux.columns,
        .dropout = (float)p->dropout,
        .seed = p->dropout_seed,
    };
    rules_to_args(&p->rules, &t->args, &t->distances);

    if (t->arrangement.packed_queries)
        stage_packed_queries(t);
    else
        stage_queries(t, &p->q);
    void (*const stage_store[])(trial *) = {[PADDED] = stage_padded_keys,
                                            [PACKED] = stage_packed_keys,
                                            [PAGED] = stage_pages,
                                            [RING] = stage_rings};
    stage_store[t->arrangement.keys](t);
    if (p->with_weights)
        t->args.weights = stage_output(t, WEIGHTS, p->q, p->k.rows, format_of(o->type));
    if (p->dout.values)
        stage_gradients(t);
}
