#include "harness/conversation.h"

#include "harness/checks.h"
#include "harness/generate.h"

#include <math.h>

conversation conversation_open(const layer *l, const clattn_cache_options *given, int length) {
    clattn_cache_options options = *given;
    options.size = sizeof options;
    conversation c = {.options = options, .inputs = *l};
    assert_ok(clattn_cache_create(l->plan, &options, &c.cache, &last_error));
    c.inputs.options.k_type = c.inputs.options.v_type =
        options.input_type ? options.input_type : l->options.type;
    c.whole = trial_new(&c.inputs, options.batch, length, length, 1);
    c.whole.layer = l;
    c.whole.problem.rules =
        (mask_rules){.causal = true, .window = options.window, .keep_first = options.keep_first};
    conversation_update(&c);
    return c;
}

void conversation_close(conversation *c) {
    clattn_cache_release(c->cache);
    trial_free(&c->whole);
}

void conversation_update(conversation *c) {
    problem stored = c->whole.problem;
    stored.k = tensor_clone(&stored.k);
    stored.v = tensor_clone(&stored.v);
    round_rows(format_of(c->whole.layer->options.k_type), &stored.k);
    round_rows(format_of(c->whole.layer->options.v_type), &stored.v);
    result_free(&c->whole.expected);
    c->whole.expected = oracle_forward(&stored);
    tensor_free(&stored.k);
    tensor_free(&stored.v);
}

static void copy_token(problem *to, int to_row, const problem *from, int b, int from_row) {
    tensor_copy_token(&to->q, b, to_row, &from->q, b, from_row);
    tensor_copy_token(&to->k, b, to_row, &from->k, b, from_row);
    tensor_copy_token(&to->v, b, to_row, &from->v, b, from_row);
}

void conversation_rewrite(conversation *c, int b, int length) {
    problem *p = &c->whole.problem;
    trial other = trial_new(&c->inputs, p->q.batch, p->q.rows, p->k.rows, ++c->whole.seed);
    for (int row = length; row < p->q.rows; row++)
        copy_token(p, row, &other.problem, b, row);
    trial_free(&other);
    c->lengths[b] = length;
    conversation_update(c);
}

/* A step in which no row counts. */
static trial blank_step(const conversation *c, int rows) {
    const problem *whole = &c->whole.problem;
    trial step = trial_new(&c->inputs, whole->q.batch, rows, rows, c->whole.seed);
    tensor_fill(&step.problem.q, NAN);
    step.problem.scale = whole->scale;
    if (whole->sinks.values)
        step.problem.sinks = tensor_clone(&whole->sinks);
    step.expected = (result){.out = tensor_new(whole->q.batch, whole->q.heads, rows, whole->v.columns),
                             .lse = tensor_new(whole->q.batch, whole->q.heads, rows, 1)};
    tensor_fill(&step.expected.lse, -INFINITY);
    trial_place_all(&step, (placement){.layout = (clattn_layout)(rows % 3), .on_host = c->on_host});
    step.places[KV_LENS].on_host = step.places[LEFT_PAD].on_host = true;
    return step;
}

trial conversation_step(conversation *c, portion p) {
    const trial *whole = &c->whole;
    trial step = blank_step(c, p.rows);
    for (int b = 0; b < whole->problem.q.batch; b++) {
        sequence *s = &step.problem.sequences[b];
        s->left_pad = p.left_pad[b];
        s->kv_len = p.rows - p.left_pad[b] - p.right_pad[b];
        assert_in_range(c->lengths[b] + s->kv_len, 0, whole->problem.q.rows);
        for (int row = s->left_pad; row < s->left_pad + s->kv_len; row++) {
            int position = c->lengths[b]++;
            copy_token(&step.problem, row, &whole->problem, b, position);
            tensor_copy_token(&step.expected.out, b, row, &whole->expected.out, b, position);
            tensor_copy_token(&step.expected.lse, b, row, &whole->expected.lse, b, position);
        }
    }
    trial_stage(&step);
    step.args.chunk = whole->problem.rules.chunk;
    return step;
}

void conversation_finish(const conversation *c, trial *step) {
    step->layer = c->whole.layer; /* whose stored types set the tolerance */
    trial_read_back(step);
    trial_compare(step);
    trial_free(step);
}

void conversation_attend(conversation *c, portion p) {
    trial step = conversation_step(c, p);
    if (c->on_host)
        assert_ok(clattn_cache_attend_host(c->cache, &step.args, &last_error));
    else
        assert_ok(clattn_cache_attend(c->cache, &step.args, NULL, &last_error));
    conversation_finish(c, &step);
    for (int b = 0; b < c->whole.problem.q.batch; b++)
        assert_int_equal(conversation_describe(c, b).length, c->lengths[b]);
}

void conversation_decode_to(conversation *c, int length) {
    int longest = 0;
    for (int b = 0; b < c->whole.problem.q.batch; b++)
        longest = (int)fmax(longest, c->lengths[b]);
    assert_true(longest < length);
    for (; longest < length; longest++)
        conversation_attend(c, TOKENS(1));
}

clattn_cache_info conversation_describe(const conversation *c, int b) {
    clattn_cache_info info = {.size = sizeof info};
    assert_ok(clattn_cache_describe(c->cache, b, &info, &last_error));
    return info;
}
