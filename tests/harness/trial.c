#include "harness/trial.h"

#include "harness/checks.h"
#include "harness/generate.h"
#include "harness/rules.h"

#include <inttypes.h>
#include <math.h>

const char *const operand_names[OPERAND_COUNT] = {
    "q",      "k",       "v",        "out",      "lse",  "mask",  "bias",       "alibi", "sinks",
    "q_lens", "kv_lens", "left_pad", "prefixes", "cu_q", "cu_kv", "page_table", "aux"};

trial trial_new(const layer *l, int batch, int q_len, int kv_len, uint64_t seed) {
    assert_in_range(batch, 0, MAX_BATCH);
    const clattn_plan_options *o = &l->options;
    trial t = {.layer = l, .seed = seed, .random = {seed}};
    problem *p = &t.problem;
    p->q = randomised(&t.random, tensor_new(batch, o->heads, q_len, o->head_dim), o->type, -2, 2);
    p->k = randomised(&t.random, tensor_new(batch, o->kv_heads, kv_len, o->head_dim), o->k_type, -2, 2);
    p->v = randomised(&t.random, tensor_new(batch, o->kv_heads, kv_len, o->value_dim), o->v_type, -2, 2);
    for (int b = 0; b < batch; b++)
        p->sequences[b] = (sequence){.q_len = q_len, .kv_len = kv_len};
    return t;
}

void trial_free(trial *t) {
    for (int n = 0; n < OPERAND_COUNT; n++)
        storage_free(&t->stored[n]);
    problem_free(&t->problem);
    result_free(&t->got);
    result_free(&t->expected);
}

trial trial_of(const layer *l, const sequence *sequences, int batch, uint64_t seed) {
    int q_len = 0, kv_len = 0;
    for (int b = 0; b < batch; b++) {
        q_len = (int)fmax(q_len, sequences[b].q_len);
        kv_len = (int)fmax(kv_len, sequences[b].left_pad + sequences[b].kv_len);
    }
    trial t = trial_new(l, batch, q_len, kv_len, seed);
    for (int b = 0; b < batch; b++)
        t.problem.sequences[b] = sequences[b];
    return t;
}

void trial_place_all(trial *t, placement where) {
    for (int n = 0; n < OPERAND_COUNT; n++)
        t->places[n] = where;
}

cl_mem trial_summarise(const trial *t) {
    uint64_t bytes = 0;
    clattn_args args = t->args;
    assert_ok(clattn_summary_size(t->layer->plan, &args, &bytes, &last_error));
    args.summary = scratch_buffer(t->layer->device, bytes);
    if (bytes)
        assert_ok(clattn_summarise(t->layer->plan, &args, NULL, &last_error));
    return args.summary;
}

static void enqueue_and_wait(const trial *t) {
    clattn_args args = t->args;
    if (t->with_summary)
        args.summary = trial_summarise(t);
    uint64_t bytes = 0;
    assert_ok(clattn_workspace_size(t->layer->plan, &args, &bytes, &last_error));
    const clattn_launch launch = {.size = sizeof launch,
                                  .workspace = scratch_buffer(t->layer->device, bytes)};
    assert_ok(clattn_forward(t->layer->plan, &args, bytes ? &launch : NULL, &last_error));
    assert_cl(clFinish(clattn_device_queue(t->layer->device)));
    scratch_release(launch.workspace);
    if (t->with_summary)
        scratch_release(args.summary);
}

void trial_run(trial *t) {
    bool any_on_host = false;
    for (int n = 0; n < OPERAND_COUNT; n++)
        any_on_host = any_on_host || t->stored[n].view.host;
    if (any_on_host)
        assert_ok(clattn_forward_host(t->layer->plan, &t->args, &last_error));
    else
        enqueue_and_wait(t);
}

static tensor padded_output(const trial *t, operand which) {
    tensor stored = storage_values(&t->stored[which]);
    if (!t->arrangement.packed_queries)
        return stored;
    tensor offsets = query_offsets(&t->problem, &t->arrangement);
    tensor padded = unpacked(&stored, &offsets, t->problem.q.rows);
    tensor_free(&offsets);
    tensor_free(&stored);
    return padded;
}

void trial_read_back(trial *t) {
    for (int n = 0; n < OPERAND_COUNT; n++)
        storage_collect(t->layer->device, &t->stored[n], operand_names[n]);
    t->got = (result){.out = padded_output(t, OUT), .lse = padded_output(t, LSE)};
}

void trial_collect(trial *t) {
    trial_read_back(t);
    t->expected = oracle_forward(&t->problem);
}

static void print_trial(const trial *t, int b) {
    const problem *p = &t->problem;
    print_error("%s (%s), seed %" PRIu64 ": batch %d, q_len %d, kv_len %d, scale %g, softcap %g\n",
                t->layer->info.kernel, t->layer->info.tiles, t->seed, p->q.batch, p->q.rows, p->k.rows,
                p->scale, p->softcap);
    const arrangement *a = &t->arrangement;
    print_error("packed_queries %d, keys %d, page_size %d, ring_slots %d, spare %d, with_summary %d\n",
                a->packed_queries, a->keys, a->page_size, a->ring_slots, a->spare, t->with_summary);
    rules_print(&p->rules);
    sequence_print(&p->sequences[b]);
    for (int n = 0; n < OPERAND_COUNT; n++)
        if (t->stored[n].size)
            print_error("%s: layout %d, on_host %d, misaligned %d\n", operand_names[n], t->places[n].layout,
                        t->places[n].on_host, t->places[n].misaligned);
}

typedef bool (*agreement)(double got, double expected, double limit);

static void compare(const trial *t, int b, operand which, agreement agrees, double limit) {
    const tensor *got = which == OUT ? &t->got.out : &t->got.lse;
    const tensor *expected = which == OUT ? &t->expected.out : &t->expected.lse;
    const double *values = tensor_row(got, b, 0, 0);
    const double *wanted = tensor_row(expected, b, 0, 0);
    int written_rows = t->arrangement.packed_queries ? t->problem.sequences[b].q_len : got->rows;
    for (int n = 0; n < got->heads * got->rows * got->columns; n++) {
        int row = n / got->columns;
        if (row % got->rows >= written_rows || agrees(values[n], wanted[n], limit))
            continue;
        print_trial(t, b);
        fail_with("%s[%d, %d, %d, %d] is %.9g, expected %.9g", operand_names[which], b, row / got->rows,
                  row % got->rows, n % got->columns, values[n], wanted[n]);
    }
}

static bool is_within(double got, double expected, double limit) {
    return fabs(got - expected) <= limit;
}

static bool is_relatively_within(double got, double expected, double limit) {
    return isinf(expected) ? got == expected : is_within(got, expected, limit * fmax(1, fabs(expected)));
}

static bool is_zero_alike(double got, double expected, double limit) {
    return (fabs(got) <= limit) == (fabs(expected) <= limit);
}

static bool counts_alike(double got, double expected, double limit) {
    return is_within(exp(got), exp(expected), limit);
}

void trial_compare_sequence(const trial *t, int b) {
    double magnitude = 1;
    for (size_t n = 0; n < tensor_count(&t->expected.out); n++)
        magnitude = fmax(magnitude, fabs(t->expected.out.values[n]));
    compare(t, b, OUT, is_within, layer_tolerance(t->layer) * magnitude);
    compare(t, b, LSE, is_relatively_within, layer_tolerance(t->layer));
}

static void check_spare_tokens(const trial *t, operand which) {
    tensor tokens = storage_values(&t->stored[which]);
    int spare = t->arrangement.spare;
    for (size_t n = 0; n < tensor_count(&tokens); n++) {
        int token = (int)(n / tokens.columns % tokens.rows);
        if ((token < spare || token >= tokens.rows - spare) && !isnan(tokens.values[n])) {
            print_trial(t, 0);
            fail_with("token %d of %s belongs to no sequence, but was written", token, operand_names[which]);
        }
    }
    tensor_free(&tokens);
}

void trial_compare(const trial *t) {
    for (int b = 0; b < t->problem.q.batch; b++)
        trial_compare_sequence(t, b);
    if (t->arrangement.packed_queries) {
        check_spare_tokens(t, OUT);
        check_spare_tokens(t, LSE);
    }
}

void trial_finish(trial *t) {
    trial_collect(t);
    trial_compare(t);
    trial_free(t);
}

void trial_check(trial *t) {
    trial_stage(t);
    trial_run(t);
    trial_finish(t);
}

void trial_check_visible_keys(trial *t) {
    tensor *v = &t->problem.v;
    tensor_fill(&t->problem.q, 0);
    for (size_t n = 0; n < tensor_count(v); n++)
        v->values[n] = n / v->columns % v->rows % v->columns == n % v->columns;

    trial_stage(t);
    trial_run(t);
    trial_collect(t);
    for (int b = 0; b < v->batch; b++) {
        compare(t, b, LSE, counts_alike, 0.25);
        compare(t, b, OUT, is_zero_alike, 0);
    }
    trial_compare(t);
    trial_free(t);
}
