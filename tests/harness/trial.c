#include "harness/trial.h"

#include "harness/checks.h"
#include "harness/generate.h"
#include "harness/rules.h"

#include <inttypes.h>
#include <math.h>

const char *const operand_names[OPERAND_COUNT] = {"q",       "k",        "v",       "out",   "lse",
                                                  "mask",    "bias",     "alibi",   "sinks", "q_lens",
                                                  "kv_lens", "left_pad", "prefixes"};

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

void trial_place_all(trial *t, placement where) {
    for (int n = 0; n < OPERAND_COUNT; n++)
        t->places[n] = where;
}

static void enqueue_and_wait(trial *t) {
    uint64_t bytes = 0;
    clattn_launch launch = {.size = sizeof launch};
    assert_ok(clattn_workspace_size(t->layer->plan, &t->args, &bytes, &last_error));
    if (bytes)
        assert_ok(clattn_buffer_acquire(t->layer->device, bytes, &launch.workspace, &last_error));
    assert_ok(clattn_forward(t->layer->plan, &t->args, bytes ? &launch : NULL, &last_error));
    assert_cl(clFinish(clattn_device_queue(t->layer->device)));
    clattn_buffer_recycle(t->layer->device, launch.workspace);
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

void trial_collect(trial *t) {
    for (int n = 0; n < OPERAND_COUNT; n++)
        storage_collect(t->layer->device, &t->stored[n], operand_names[n]);
    t->got = (result){.out = storage_values(&t->stored[OUT]), .lse = storage_values(&t->stored[LSE])};
    t->expected = oracle_forward(&t->problem);
}

static void print_trial(const trial *t, int b) {
    const problem *p = &t->problem;
    print_error("%s (%s), seed %" PRIu64 ": batch %d, q_len %d, kv_len %d, scale %g, softcap %g\n",
                t->layer->info.kernel, t->layer->info.tiles, t->seed, p->q.batch, p->q.rows, p->k.rows,
                p->scale, p->softcap);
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
    for (int n = 0; n < got->heads * got->rows * got->columns; n++) {
        if (agrees(values[n], wanted[n], limit))
            continue;
        int row = n / got->columns;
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

void trial_finish(trial *t) {
    trial_collect(t);
    for (int b = 0; b < t->problem.q.batch; b++)
        trial_compare_sequence(t, b);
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
        trial_compare_sequence(t, b);
    }
    trial_free(t);
}
