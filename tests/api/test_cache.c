/* The cache helper: however the tokens are divided into steps, the results are those of one full pass. */
#include "harness/checks.h"
#include "harness/conversation.h"
#include "harness/generate.h"
#include "harness/queues.h"

enum { WINDOW = 13, LENGTH = 5 * WINDOW };

static const clattn_cache_options layer_kinds[] = {
    {.batch = 3, .window = WINDOW},
    {.batch = 3, .window = WINDOW, .step = 1},
    {.batch = 3, .window = WINDOW, .keep_first = 3, .step = 4},
    {.batch = 3, .window = 1},
    {.batch = 3, .window = LENGTH - 2, .capacity = LENGTH},
    {.batch = 3, .capacity = LENGTH},
};

/* Plays the script on each kind of layer, in buffers and on the host, and decodes what is left. */
static void play(const layer *l, void (*script)(conversation *c)) {
    for (int n = 0; n < COUNT(layer_kinds); n++)
        for (int on_host = 0; on_host <= 1; on_host++) {
            conversation c = conversation_open(l, &layer_kinds[n], LENGTH);
            c.on_host = on_host;
            script(&c);
            conversation_decode_to(&c, LENGTH);
            conversation_close(&c);
        }
}

/* A cmocka test whose body is such a script. */
#define SCRIPT(name)                                                                                         \
    static void name##_script(conversation *c);                                                              \
    static void name(void **state) {                                                                         \
        play(*state, name##_script);                                                                         \
    }                                                                                                        \
    static void name##_script(conversation *c)

SCRIPT(token_by_token) {
    conversation_attend(c, TOKENS(1));
}

SCRIPT(a_prompt_longer_than_the_window) {
    conversation_attend(c, TOKENS(3 * WINDOW + 2));
}

SCRIPT(steps_of_mixed_sizes) {
    const int sizes[] = {2, 1, WINDOW, 0, 3, WINDOW + 1, 1, 9, 8, 5};
    for (int n = 0; n < COUNT(sizes); n++)
        conversation_attend(c, TOKENS(sizes[n]));
}

SCRIPT(prompts_padded_on_the_left) {
    conversation_attend(c, (portion){.rows = 2 * WINDOW, .left_pad = {0, 4, 2 * WINDOW - 1}});
}

SCRIPT(padding_after_the_window_has_filled) {
    conversation_attend(c, (portion){.rows = WINDOW + 6, .left_pad = {2, 0, 5}});
    conversation_attend(c, (portion){.rows = 7, .left_pad = {6, 3, 0}});
    conversation_attend(c, (portion){.rows = 1, .left_pad = {0, 1, 0}});
    conversation_attend(c, (portion){.rows = WINDOW + 5, .left_pad = {0, 9, 1}, .right_pad = {WINDOW, 2, 0}});
    conversation_attend(c, (portion){.rows = 2, .right_pad = {2, 0, 1}});
}

SCRIPT(scale_sinks_and_chunks_pass_through) {
    c->whole.problem.scale = 0.25;
    c->whole.problem.rules.chunk = 2 * WINDOW - 3;
    add_sinks(&c->whole);
    conversation_update(c);
    conversation_attend(c, TOKENS(2 * WINDOW));
}

SCRIPT(one_sequence_is_reset) {
    conversation_attend(c, TOKENS(2 * WINDOW + 4));
    assert_ok(clattn_cache_reset(c->cache, 1, &last_error));
    conversation_rewrite(c, 1, 0);
    conversation_attend(c, (portion){.rows = 5, .left_pad = {4, 0, 4}});
}

/* Each goes to a second cache, is overwritten, and comes back by way of another place there. */
SCRIPT(sequences_are_copied) {
    conversation_attend(c, (portion){.rows = 2 * WINDOW + 4, .left_pad = {0, 2 * WINDOW, 5}});
    clattn_cache_options options = c->options;
    clattn_cache *larger = NULL;
    options.batch++;
    options.capacity *= options.window ? 1 : 2;
    assert_ok(clattn_cache_create(c->whole.layer->plan, &options, &larger, &last_error));
    for (int b = 0; b < c->options.batch; b++) {
        assert_ok(clattn_cache_copy(larger, b + 1, c->cache, b, &last_error));
        assert_ok(clattn_cache_copy(c->cache, b, larger, b, &last_error));
        assert_ok(clattn_cache_copy(larger, 0, larger, b + 1, &last_error));
        assert_ok(clattn_cache_copy(c->cache, b, larger, 0, &last_error));
    }
    clattn_cache_release(larger);
}

static void a_copy_needs_a_cache_of_the_same_kind(void **state) {
    const layer *l = *state;
    conversation c = conversation_open(l, &layer_kinds[0], LENGTH);
    conversation_attend(&c, TOKENS(3 * WINDOW));
    const struct {
        clattn_cache_options options;
        clattn_status status;
        const char *cause;
    } others[] = {{{.capacity = LENGTH}, CLATTN_INVALID_ARGUMENT, "window"},
                  {{.window = WINDOW, .step = 1}, CLATTN_INVALID_ARGUMENT, "rows"},
                  {{.window = WINDOW, .capacity = 2 * WINDOW}, CLATTN_TOO_LARGE, "capacity"}};
    for (int n = 0; n < COUNT(others); n++) {
        clattn_cache_options options = others[n].options;
        options.size = sizeof options;
        options.batch = 1;
        clattn_cache *other = NULL;
        assert_ok(clattn_cache_create(l->plan, &options, &other, &last_error));
        assert_refused(clattn_cache_copy(other, 0, c.cache, 0, &last_error), others[n].status,
                       others[n].cause);
        assert_refused(clattn_cache_copy(other, 1, c.cache, 0, &last_error), CLATTN_INVALID_ARGUMENT,
                       "to_index");
        clattn_cache_release(other);
    }
    conversation_close(&c);
}

static void append(const conversation *c, const trial *step) {
    const clattn_args tokens = {.size = sizeof tokens,
                                .batch = step->args.batch,
                                .kv_len = step->args.kv_len,
                                .k = step->args.k,
                                .v = step->args.v,
                                .left_pad = step->args.left_pad,
                                .kv_lens = step->args.kv_lens};
    if (c->on_host)
        assert_ok(clattn_cache_append_host(c->cache, &tokens, &last_error));
    else
        assert_ok(clattn_cache_append(c->cache, &tokens, NULL, &last_error));
}

SCRIPT(appending_apart_from_attending) {
    trial prompt = conversation_step(c, (portion){.rows = 3 * WINDOW, .left_pad = {1}, .right_pad = {0, 7}});
    append(c, &prompt);
    trial_free(&prompt);

    trial step = conversation_step(c, TOKENS(1));
    append(c, &step);
    step.args.kv_len = 0;
    step.args.k = step.args.v = (clattn_tensor){0};
    assert_ok(clattn_cache_attend_host(c->cache, &step.args, &last_error));
    conversation_finish(c, &step);
}

static void roll_back(conversation *c, int b, int tokens) {
    assert_ok(clattn_cache_rollback(c->cache, b, tokens, &last_error));
    conversation_rewrite(c, b, c->lengths[b] - tokens);
}

static void rejected_drafts_are_rolled_back(void **state) {
    enum { DRAFTS = 4 };
    for (int n = 0; n < COUNT(layer_kinds); n++) {
        clattn_cache_options options = layer_kinds[n];
        options.rollback = DRAFTS;
        conversation c = conversation_open(*state, &options, LENGTH);
        for (int round = 0; round < LENGTH / DRAFTS; round++) {
            conversation_attend(&c, TOKENS(DRAFTS));
            roll_back(&c, round % options.batch, round % (DRAFTS + 1));
        }
        conversation_close(&c);
    }
}

/* Its keys are split, which takes the cache's own workspace. */
static void a_long_cache(void **state) {
    conversation c = conversation_open(*state, &(clattn_cache_options){.batch = 1, .window = 600}, 900);
    conversation_attend(&c, TOKENS(880));
    conversation_attend(&c, TOKENS(8));
    conversation_decode_to(&c, 900);
    conversation_close(&c);
}

static void new_tokens_of_another_type(void **state) {
    const clattn_cache_options options = {.batch = 2, .window = WINDOW, .input_type = CLATTN_BF16};
    conversation c = conversation_open(*state, &options, LENGTH);
    conversation_attend(&c, TOKENS(WINDOW + 2));
    conversation_decode_to(&c, LENGTH);
    conversation_close(&c);
}

/* Only the first step waits for the gate, so nothing but the cache holds the others back. */
static void steps_keep_their_order_on_any_queue(void **state) {
    enum { STEPS = 12 };
    const layer *l = *state;
    cl_context context = clattn_device_context(l->device);
    cl_command_queue queues[2];
    for (int n = 0; n < COUNT(queues); n++)
        queues[n] = out_of_order_queue(context, clattn_device_id(l->device));
    conversation c = conversation_open(l, &layer_kinds[2], LENGTH);
    cl_event gate = clCreateUserEvent(context, NULL), done[STEPS];
    trial steps[STEPS];
    for (int n = 0; n < STEPS; n++) {
        steps[n] = conversation_step(&c, (portion){.rows = n % 3 ? 2 : 10, .left_pad = {n % 2}});
        const clattn_launch launch = {.size = sizeof launch,
                                      .queue = queues[n / 4 % 2],
                                      .wait_list = n == 0 ? &gate : NULL,
                                      .wait_count = n == 0,
                                      .done = &done[n]};
        assert_ok(clattn_cache_attend(c.cache, &steps[n].args, &launch, &last_error));
        assert_cl(clFlush(launch.queue));
    }

    /* A whole call on the device's queue gives the steps time to run, if they wrongly could. */
    trial other = trial_new(l, 2, 40, 50, 2);
    trial_check(&other);
    for (int n = 0; n < STEPS; n++)
        assert_false(is_complete(done[n]));

    assert_cl(clSetUserEventStatus(gate, CL_COMPLETE));
    for (int n = 0; n < STEPS; n++) {
        assert_cl(clWaitForEvents(1, &done[n]));
        conversation_finish(&c, &steps[n]);
        assert_cl(clReleaseEvent(done[n]));
    }
    conversation_close(&c);
    assert_cl(clReleaseEvent(gate));
    for (int n = 0; n < COUNT(queues); n++)
        assert_cl(clReleaseCommandQueue(queues[n]));
}

static int set_up_quantised_layer(void **state) {
    clattn_plan_options options = serving_options;
    options.head_dim = 64; /* with these, the kernels are those that their own tests compile */
    options.value_dim = 32;
    options.type = CLATTN_F16;
    options.k_type = CLATTN_Q8_0;
    options.v_type = CLATTN_Q4_0;
    options.features |= ALL_STORES;
    return set_up_layer(state, options);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(token_by_token),
        cmocka_unit_test(a_prompt_longer_than_the_window),
        cmocka_unit_test(steps_of_mixed_sizes),
        cmocka_unit_test(prompts_padded_on_the_left),
        cmocka_unit_test(padding_after_the_window_has_filled),
        cmocka_unit_test(scale_sinks_and_chunks_pass_through),
        cmocka_unit_test(one_sequence_is_reset),
        cmocka_unit_test(sequences_are_copied),
        cmocka_unit_test(a_copy_needs_a_cache_of_the_same_kind),
        cmocka_unit_test(appending_apart_from_attending),
        cmocka_unit_test(rejected_drafts_are_rolled_back),
        cmocka_unit_test(a_long_cache),
        cmocka_unit_test(new_tokens_of_another_type),
        cmocka_unit_test(steps_keep_their_order_on_any_queue),
    };
    const struct CMUnitTest quantised[] = {
        cmocka_unit_test(steps_of_mixed_sizes),
        cmocka_unit_test(padding_after_the_window_has_filled),
        cmocka_unit_test(a_long_cache),
    };
    return cmocka_run_group_tests(tests, set_up_serving_layer, tear_down_layer) +
           cmocka_run_group_tests(quantised, set_up_quantised_layer, tear_down_layer);
}
