#include "harness/trial.h"

#include "harness/checks.h"
#include "harness/generate.h"

#include <math.h>

trial trial_new(const layer *l, int batch, int q_len, int kv_len, uint64_t seed) {
    assert_in_range(batch, 0, MAX_BATCH);
    const clattn_plan_options *o = &l->options;
    trial t = {.layer = l, .seed = seed, .random = {seed}};
    problem *p = &t.problem;
    p->q = randomised(&t.random, tensor_new(batch, o->heads, q_len, o->head_dim),
                      type_in_scores(t.layer, o->type), -2, 2);
    p->k = randomised(&t.random, tensor_new(batch, o->kv_heads, kv_len, o->head_dim),
                      type_in_scores(t.layer, o->k_type), -2, 2);
    p->v = randomised(&t.random, tensor_new(batch, o->kv_heads, kv_len, o->value_dim), o->v_type, -2, 2);
    if (o->features & CLATTN_WITH_BACKWARD)
        p->dout = randomised(&t.random, tensor_like(&p->q, o->value_dim), o->type, -2, 2);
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

static clattn_status enqueue(const trial *t, bool backward, const clattn_args *args, cl_mem workspace) {
    const clattn_launch given = {.size = sizeof given, .workspace = workspace};
    const clattn_launch *launch = workspace ? &given : NULL;
    return backward ? clattn_backward(t->layer->plan, args, &t->gradients, launch, &last_error)
                    : clattn_forward(t->layer->plan, args, launch, &last_error);
}

static void enqueue_and_wait(const trial *t, bool backward) {
    clattn_args args = t->args;
    if (t->with_summary)
        args.summary = trial_summarise(t);
    uint64_t bytes = 0;
    assert_ok(backward
                  ? clattn_backward_workspace_size(t->layer->plan, &args, &t->gradients, &bytes, &last_error)
                  : clattn_workspace_size(t->layer->plan, &args, &bytes, &last_error));
    scratch workspace = scratch_open(t->layer->device, bytes, t->workspace_on_host);
    assert_ok(enqueue(t, backward, &args, workspace.buffer));
    assert_cl(clFinish(clattn_device_queue(t->layer->device)));
    scratch_close(&workspace);
    if (t->with_summary)
        scratch_release(args.summary);
}

static bool uses_the_host(const trial *t) {
    for (int n = 0; n < OPERAND_COUNT; n++)
        if (t->stored[n].view.host)
            return true;
    return false;
}

void trial_forward(const trial *t) {
    if (uses_the_host(t))
        assert_ok(clattn_forward_host(t->layer->plan, &t->args, &last_error));
    else
        enqueue_and_wait(t, false);
}

void trial_backward(const trial *t) {
    if (uses_the_host(t))
        assert_ok(clattn_backward_host(t->layer->plan, &t->args, &t->gradients, &last_error));
    else
        enqueue_and_wait(t, true);
}

void trial_run(trial *t) {
    trial_forward(t);
    if (t->problem.dout.values)
        trial_backward(t);
}

static tensor padded_output(const trial *t, operand which) {
    const problem *p = &t->problem;
    tensor stored = storage_values(&t->stored[which]);
    if (!trial_is_packed(t, which))
        return stored;
    bool of_keys = which == DK || which == DV;
    tensor offsets = of_keys ? key_offsets(p, &t->arrangement) : query_offsets(p, &t->arrangement);
    tensor padded = unpacked(&stored, &offsets, t->arrangement.gap, of_keys ? p->k.rows : p->q.rows);
    tensor_free(&offsets);
    tensor_free(&stored);
    return padded;
}

void trial_read_back(trial *t) {
    result_free(&t->got);
    for (operand n = 0; n < OPERAND_COUNT; n++) {
        storage_collect(t->layer->device, &t->stored[n], operand_names[n]);
        if (t->stored[n].is_output)
            *result_tensor(&t->got, n) = padded_output(t, n);
    }
}

void trial_collect(trial *t) {
    trial_read_back(t);
    t->expected = oracle_forward(&t->problem);
    if (t->problem.dout.values)
        oracle_backward(&t->problem, &t->expected);
}

void trial_evaluate(trial *t) {
    trial_stage(t);
    trial_run(t);
    trial_collect(t);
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
