#include "embedding/faults/groups.h"
#include "embedding/support/builds.h"
#include "embedding/support/sweep.h"
#include "harness/conversation.h"
#include "harness/queues.h"

enum { STEP = 3, PROMPT = 7, LONGEST = 16 };

static const clattn_cache_options ring = {
    .size = sizeof ring, .batch = 2, .window = 4, .keep_first = 1, .step = STEP};

static void creating_a_cache(void **state) {
    const layer *l = *state;
    const clattn_cache_options options = {.size = sizeof options, .batch = 2, .capacity = 1000};
    for (sweep s = {.forgiven = BUILDING, .device = l->device}; next_fault(&s);) {
        clattn_cache *cache = NULL;
        assert_survives(&s, clattn_cache_create(l->plan, &options, &cache, &last_error));
        conversation c = conversation_open(l, &options, 2);
        clattn_cache_release(c.cache);
        c.cache = cache;
        conversation_attend(&c, TOKENS(2));
        conversation_close(&c);
    }
    forget_builds();
}

static void assert_lengths(const conversation *c, int length) {
    for (int b = 0; b < ring.batch; b++)
        assert_int_equal(conversation_describe(c, b).length, length);
}

/* The call before is on another queue, and has not run yet. */
static void a_step_behind_another(void **state) {
    const layer *l = *state;
    cl_context context = clattn_device_context(l->device);
    cl_command_queue queue = out_of_order_queue(context, clattn_device_id(l->device));
    for (sweep s = {0}; next_fault(&s);) {
        conversation c = conversation_open(l, &ring, LONGEST);
        trial prompt = conversation_step(&c, TOKENS(PROMPT)), step = conversation_step(&c, TOKENS(STEP));
        cl_event gate = clCreateUserEvent(context, NULL);
        clattn_launch launch = {.size = sizeof launch, .wait_list = &gate, .wait_count = 1};
        assert_ok(clattn_cache_attend(c.cache, &prompt.args, &launch, &last_error));
        launch.queue = queue;
        if (fails_under_fault(&s, clattn_cache_attend(c.cache, &step.args, &launch, &last_error))) {
            assert_lengths(&c, PROMPT);
            assert_ok(clattn_cache_attend(c.cache, &step.args, &launch, &last_error));
        }
        assert_cl(clSetUserEventStatus(gate, CL_COMPLETE));
        assert_cl(clFinish(queue));
        assert_cl(clReleaseEvent(gate));
        conversation_finish(&c, &prompt);
        conversation_finish(&c, &step);
        conversation_attend(&c, TOKENS(1));
        conversation_close(&c);
    }
    assert_cl(clReleaseCommandQueue(queue));
}

/* Returns how often the failed call had overwritten keys that a repeat of it needs. */
static int sweep_from_the_host(const layer *l, int before, int tokens) {
    int losses = 0;
    for (sweep s = {.forgiven = "clCreateBuffer", .device = l->device}; next_fault(&s);) {
        conversation c = conversation_open(l, &ring, LONGEST);
        c.on_host = true;
        if (before)
            conversation_attend(&c, TOKENS(before));
        trial step = conversation_step(&c, (portion){.rows = tokens, .left_pad = {0, 1}});
        clattn_status status = CLATTN_OK;
        if (fails_under_fault(&s, clattn_cache_attend_host(c.cache, &step.args, &last_error))) {
            assert_lengths(&c, before);
            status = clattn_cache_attend_host(c.cache, &step.args, &last_error);
        }
        if (status == CLATTN_OK) {
            conversation_finish(&c, &step);
        } else {
            assert_refused(status, CLATTN_INVALID_ARGUMENT, "reset");
            losses++;
            trial_free(&step);
            for (int b = 0; b < ring.batch; b++) {
                assert_ok(clattn_cache_reset(c.cache, b, &last_error));
                c.lengths[b] = 0;
            }
        }
        conversation_attend(&c, TOKENS(2));
        conversation_close(&c);
    }
    return losses;
}

static void a_step_of_one_piece_can_be_repeated(void **state) {
    assert_int_equal(sweep_from_the_host(*state, PROMPT, STEP), 0);
}

static void a_first_prompt_can_be_repeated(void **state) {
    assert_int_equal(sweep_from_the_host(*state, 0, 2 * STEP), 0);
}

static void a_later_prompt_that_overwrote_its_window_needs_a_reset(void **state) {
    assert_int_not_equal(sweep_from_the_host(*state, PROMPT, 2 * STEP), 0);
}

static void a_copy_that_fails_leaves_an_empty_sequence(void **state) {
    for (sweep s = {0}; next_fault(&s);) {
        conversation c = conversation_open(*state, &ring, LONGEST);
        c.on_host = true;
        conversation_attend(&c, TOKENS(PROMPT));
        const bool failed = fails_under_fault(&s, clattn_cache_copy(c.cache, 0, c.cache, 1, &last_error));
        assert_int_equal(conversation_describe(&c, 0).length, failed ? 0 : PROMPT);
        conversation_close(&c);
    }
}

int test_caches(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(creating_a_cache),
        cmocka_unit_test(a_step_behind_another),
        cmocka_unit_test(a_copy_that_fails_leaves_an_empty_sequence),
        cmocka_unit_test(a_step_of_one_piece_can_be_repeated),
        cmocka_unit_test(a_first_prompt_can_be_repeated),
        cmocka_unit_test(a_later_prompt_that_overwrote_its_window_needs_a_reset),
    };
    return cmocka_run_group_tests(tests, set_up_serving_layer, tear_down_layer);
}
