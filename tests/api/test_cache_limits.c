/* What the cache helper takes, and what it refuses. After a refusal, decoding goes on as if nothing had been
 * asked. */
#include "harness/checks.h"
#include "harness/conversation.h"

enum { WINDOW = 10, LENGTH = 40 };

static const clattn_status invalid = CLATTN_INVALID_ARGUMENT;

static void assert_rows(const layer *l, clattn_cache_options options, int rows) {
    options.batch = 2;
    conversation c = conversation_open(l, &options, 1);
    clattn_cache_info info = conversation_describe(&c, 1);
    uint64_t row_bytes = sizeof(float) * l->options.kv_heads * (l->options.head_dim + l->options.value_dim);
    assert_int_equal(info.rows, rows);
    assert_int_equal(info.bytes, row_bytes * options.batch * rows);
    conversation_close(&c);
}

static void a_window_layer_keeps_a_windows_worth(void **state) {
    assert_rows(*state, (clattn_cache_options){.window = 100, .step = 1, .capacity = 100000}, 100);
    assert_rows(*state, (clattn_cache_options){.window = 100}, 199);
    assert_rows(*state, (clattn_cache_options){.window = 1000}, 1255);
    assert_rows(*state, (clattn_cache_options){.window = 100, .keep_first = 4, .step = 8, .rollback = 3},
                114);
    assert_rows(*state, (clattn_cache_options){.window = 100, .capacity = 120}, 120);
    assert_rows(*state, (clattn_cache_options){.capacity = 300}, 300);
}

/* Only the last sequence overflows. The refused tokens are other ones than those that follow. */
static void check_overflow(const layer *l, clattn_cache_options options) {
    conversation c = conversation_open(l, &options, LENGTH);
    conversation_attend(&c, (portion){.rows = options.capacity - 5, .left_pad = {3}});
    trial excess = trial_new(l, options.batch, 6, 6, 2);
    trial_stage(&excess);
    assert_refused(clattn_cache_attend(c.cache, &excess.args, NULL, &last_error), CLATTN_TOO_LARGE,
                   "capacity");
    assert_refused(clattn_cache_append(c.cache, &excess.args, NULL, &last_error), CLATTN_TOO_LARGE,
                   "capacity");
    trial_free(&excess);
    conversation_decode_to(&c, options.capacity);
    conversation_close(&c);
}

static void a_full_cache_refuses_and_keeps_its_contents(void **state) {
    check_overflow(*state, (clattn_cache_options){.batch = 2, .capacity = LENGTH});
    check_overflow(*state,
                   (clattn_cache_options){.batch = 2, .capacity = LENGTH, .window = WINDOW, .step = 2});
}

/* The ring has 12 rows. After 30 tokens it holds keys 18 to 29, which is what token 27 needs. */
static void rollback_stops_at_overwritten_keys(void **state) {
    const clattn_cache_options options = {.batch = 1, .window = WINDOW, .step = 1, .rollback = 2};
    conversation c = conversation_open(*state, &options, LENGTH);
    conversation_attend(&c, TOKENS(30));
    assert_refused(clattn_cache_rollback(c.cache, 0, 4, &last_error), invalid, "tokens");
    assert_ok(clattn_cache_rollback(c.cache, 0, 3, &last_error));
    assert_refused(clattn_cache_rollback(c.cache, 0, 1, &last_error), invalid, "tokens");
    conversation_rewrite(&c, 0, 27);
    conversation_decode_to(&c, LENGTH);
    conversation_close(&c);
}

/* The ring has 10 rows, so after 30 tokens only the last one's keys are all there. */
static void queries_stop_at_overwritten_keys(void **state) {
    conversation c =
        conversation_open(*state, &(clattn_cache_options){.batch = 1, .window = WINDOW, .step = 1}, LENGTH);
    conversation_attend(&c, TOKENS(30));
    for (int queries = 1; queries <= 30; queries++) {
        trial again = trial_new(*state, 1, queries, 0, 2);
        trial_stage(&again);
        again.args.k = again.args.v = (clattn_tensor){0};
        const clattn_status status = clattn_cache_attend_host(c.cache, &again.args, &last_error);
        if (queries == 1)
            assert_ok(status);
        else
            assert_refused(status, invalid, "q_len");
        trial_free(&again);
    }
    conversation_close(&c);
}

static void bad_sequences_and_counts(void **state) {
    conversation c =
        conversation_open(*state, &(clattn_cache_options){.batch = 2, .capacity = LENGTH}, LENGTH);
    conversation_attend(&c, TOKENS(5));
    clattn_cache_info info = {.size = sizeof info};
    for (int b = -1; b <= 2; b += 3) {
        assert_refused(clattn_cache_rollback(c.cache, b, 1, &last_error), invalid, "sequence_index");
        assert_refused(clattn_cache_reset(c.cache, b, &last_error), invalid, "sequence_index");
        assert_refused(clattn_cache_describe(c.cache, b, &info, &last_error), invalid, "sequence_index");
    }
    assert_refused(clattn_cache_rollback(c.cache, 0, -1, &last_error), invalid, "tokens");
    assert_refused(clattn_cache_rollback(c.cache, 0, 6, &last_error), invalid, "tokens");
    conversation_decode_to(&c, 7);
    conversation_close(&c);
}

/* `change` is an assignment to a copy of the step's valid `args`. */
#define assert_step_refused(change, name)                                                                    \
    do {                                                                                                     \
        clattn_args args = step.args;                                                                        \
        change;                                                                                              \
        assert_refused(clattn_cache_attend(c.cache, &args, NULL, &last_error), invalid, name);               \
    } while (0)

static void bad_steps(void **state) {
    conversation c = conversation_open(*state, &(clattn_cache_options){.batch = 2, .window = WINDOW}, LENGTH);
    conversation_attend(&c, TOKENS(25));
    trial step = trial_new(*state, 2, 12, 12, 2);
    trial_place_all(&step, (placement){.unguarded = true});
    trial_stage(&step);
    const clattn_array too_many = {.host = (int32_t[]){0, 13}};
    assert_step_refused(args.batch = 1, "batch");
    assert_step_refused(args.kv_len = 11, "kv_len");
    assert_step_refused(args.window = 3, "window");
    assert_step_refused(args.ring_slots = 3, "ring_slots");
    assert_step_refused(args.kv_lens = too_many, "kv_lens");
    assert_step_refused(args.left_pad = too_many, "left_pad");
    assert_step_refused(args.kv_lens.buffer = args.q.buffer, "kv_lens");
    assert_step_refused(args.softcap = 1, "softcap");
    assert_step_refused(args.dropout = 0.5F, "dropout");
    assert_step_refused(args.draft_steps = 1, "draft_steps");
    assert_step_refused(args.weights = args.out, "weights");
    assert_step_refused(args.v = (clattn_tensor){0}, "v");
    assert_step_refused(args.out.offset += 4, "out"); /* which only the step's second piece would pass */
    trial_free(&step);
    conversation_decode_to(&c, LENGTH);
    conversation_close(&c);
}

static void assert_options_refused(const layer *l, clattn_cache_options options, const char *name) {
    clattn_cache *cache = NULL;
    options.size = sizeof options;
    assert_refused(clattn_cache_create(l->plan, &options, &cache, &last_error), invalid, name);
    assert_null(cache);
}

static void bad_options(void **state) {
    assert_options_refused(*state, (clattn_cache_options){.capacity = 8}, "batch");
    assert_options_refused(*state, (clattn_cache_options){.batch = 1}, "capacity");
    assert_options_refused(*state, (clattn_cache_options){.batch = 1, .capacity = 8, .window = -1}, "window");
    assert_options_refused(*state, (clattn_cache_options){.batch = 1, .window = 8, .step = -1}, "step");
    assert_options_refused(*state, (clattn_cache_options){.batch = 1, .window = 8, .rollback = -1},
                           "rollback");
    assert_options_refused(*state, (clattn_cache_options){.batch = 1, .window = 8, .input_type = CLATTN_Q8_0},
                           "input_type");

    layer plain = layer_open(NULL, plain_options);
    assert_options_refused(&plain, (clattn_cache_options){.batch = 1, .window = 8}, "CLATTN_WITH_RING");
    layer_close(&plain);
}

static void a_cache_outlives_its_plan(void **state) {
    layer l = layer_open(NULL, serving_options);
    conversation c = conversation_open(&l, &(clattn_cache_options){.batch = 1, .window = WINDOW}, LENGTH);
    clattn_plan_release(l.plan);
    l.plan = NULL;
    conversation_decode_to(&c, 3);
    conversation_close(&c);
    layer_close(&l);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_window_layer_keeps_a_windows_worth),
        cmocka_unit_test(a_full_cache_refuses_and_keeps_its_contents),
        cmocka_unit_test(rollback_stops_at_overwritten_keys),
        cmocka_unit_test(queries_stop_at_overwritten_keys),
        cmocka_unit_test(bad_sequences_and_counts),
        cmocka_unit_test(bad_steps),
        cmocka_unit_test(bad_options),
        cmocka_unit_test(a_cache_outlives_its_plan),
    };
    return cmocka_run_group_tests(tests, set_up_serving_layer, tear_down_layer);
}
