/* From a trial's problem to memory and arguments. */
#include "harness/rules.h"
#include "harness/trial.h"

#include <math.h>

static void poison_row(tensor *t, int b, int row) {
    for (int head = 0; head < t->heads; head++)
        for (int column = 0; column < t->columns; column++)
            tensor_row(t, b, head, row)[column] = NAN;
}

static bool is_seen(const problem *p, int b, int slot) {
    for (int head = 0; head < p->q.heads; head++)
        for (int query = 0; query < p->q.rows; query++)
            if (oracle_sees(p, b, head, query, slot))
                return true;
    return false;
}

static void poison_unused_rows(problem *p) {
    for (int b = 0; b < p->q.batch; b++) {
        for (int query = p->sequences[b].q_len; query < p->q.rows; query++)
            poison_row(&p->q, b, query);
        for (int slot = 0; slot < p->k.rows; slot++)
            if (!is_seen(p, b, slot)) {
                poison_row(&p->k, b, slot);
                poison_row(&p->v, b, slot);
            }
    }
}

static clattn_tensor stage_input(trial *t, operand which, const tensor *values, format f) {
    t->stored[which] = storage_for_input(t->layer->device, values, f, t->places[which]);
    return t->stored[which].view;
}

static clattn_tensor stage_output(trial *t, operand which, int columns, format f) {
    tensor shape = t->problem.q;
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
    bool needed = t->all_tables;
    for (int b = 0; b < p->q.batch; b++) {
        sequence defaults = {.q_len = p->q.rows, .kv_len = p->k.rows - p->sequences[b].left_pad};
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

void trial_stage(trial *t) {
    problem *p = &t->problem;
    const clattn_plan_options *o = &t->layer->options;
    poison_unused_rows(p);
    t->args = (clattn_args){
        .size = sizeof t->args,
        .batch = p->q.batch,
        .q_len = p->q.rows,
        .kv_len = p->k.rows,
        .q = stage_input(t, Q, &p->q, format_of(o->type)),
        .k = stage_input(t, K, &p->k, format_of(o->k_type)),
        .v = stage_input(t, V, &p->v, format_of(o->v_type)),
        .out = stage_output(t, OUT, o->value_dim, format_of(o->type)),
        .lse = t->without_lse ? (clattn_tensor){0} : stage_output(t, LSE, 1, FORMAT_F32),
        .q_lens = stage_table(t, Q_LENS),
        .kv_lens = stage_table(t, KV_LENS),
        .left_pad = stage_table(t, LEFT_PAD),
        .prefixes = stage_table(t, PREFIXES),
        .scale = (float)p->scale,
        .softcap = (float)p->softcap,
        .alibi = stage_array(t, ALIBI, &p->alibi, FORMAT_F32),
        .sinks = stage_array(t, SINKS, &p->sinks, FORMAT_F32),
        .mask = stage_pairwise(t, MASK, &p->mask, FORMAT_BYTE),
        .bias = stage_pairwise(t, BIAS, &p->bias, format_of(o->bias_type)),
    };
    rules_to_args(&p->rules, &t->args, &t->distances);
}
