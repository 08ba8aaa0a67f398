/* A plan with CLATTN_WITH_DECODE, whose kernels share a batch between them. */
#include <string.h>

#include "harness/checks.h"
#include "harness/generate.h"
#include "harness/invariance.h"

static bool is_on_cpu(const layer *l) {
    return describe_device(clattn_device_id(l->device)).kind == CLATTN_CPU;
}

static void it_names_its_second_kernel(void **state) {
    const layer *l = *state;
    bool is_cpu = is_on_cpu(l);
    assert_string_equal(l->decode.kernel, is_cpu ? "decode:cpu" : "decode:tiled");
    assert_string_equal(l->one_query.kernel, is_cpu ? "" : "decode:gpu");
    assert_string_not_equal(l->info.kernel, l->decode.kernel);
    assert_string_not_equal(l->info.tiles, l->decode.tiles);
    assert_in_range(l->decode.max_queries, 1, clattn_max_decode_queries());
    assert_int_equal(l->info.max_queries, CLATTN_MAX_LENGTH);

    layer plain = layer_open(NULL, plain_options);
    assert_string_equal(plain.decode.kernel, "");
    assert_int_equal(plain.decode.max_queries, 0);
    layer_close(&plain);
}

/* The compiler's own reading of the CPU is the witness. Zen 3 shares Zen 4's family. */
static void zen_4_fetches_into_its_second_cache(void **state) {
    const layer *l = *state;
    const clattn_device_info device = describe_device(clattn_device_id(l->device));
    bool is_zen_4 = false;
#ifdef __x86_64__
    is_zen_4 = __builtin_cpu_is("amdfam19h") && device.kind == CLATTN_CPU && device.vector_width == 16;
#endif
    assert_int_equal(strcmp(device.architecture, "zen4") == 0, is_zen_4);
    assert_int_equal(strstr(l->decode.tiles, "level=2") != NULL, is_zen_4);
}

static void random_problems(void **state) {
    for (int seed = 0; seed < 60; seed++) {
        trial t = random_trial(*state, 150, seed);
        trial_check(&t);
    }
}

static void each_sequence_is_served_by_one_of_the_kernels(void **state) {
    const layer *l = *state;
    int most = l->decode.max_queries;
    const sequence sequences[] = {{.q_len = most + 1, .kv_len = 800},
                                  {.q_len = most, .kv_len = 900},
                                  {.kv_len = 40},
                                  {.q_len = 70, .kv_len = 70},
                                  {.q_len = 1, .kv_len = 1500}};
    for (int is_packed = 0; is_packed <= 1; is_packed++) {
        trial t = trial_of(l, sequences, COUNT(sequences), 1);
        t.problem.rules.causal = true;
        t.arrangement = (arrangement){.packed_queries = is_packed, .keys = is_packed ? PACKED : PADDED};
        add_sinks(&t);
        trial_check(&t);
    }
}

/* The batch's bounds must not choose a sequence's kernel, or how its keys are split. */
static void batch_invariance(void **state) {
    const layer *l = *state;
    const int q_lens[] = {1, l->decode.max_queries, l->decode.max_queries + 1};
    for (int n = 0; n < COUNT(q_lens); n++) {
        check_batch_invariance(l, q_lens[n], 60, (mask_rules){.causal = true});
        check_batch_invariance(l, q_lens[n], 2500, (mask_rules){.causal = true});
        check_batch_invariance(l, q_lens[n], 1300, (mask_rules){.window = 1000, .keep_first = 4});
    }
}

static void a_long_cache_needs_its_whole_workspace(void **state) {
    const layer *l = *state;
    trial t = trial_new(l, 1, 1, 4000, 1);
    trial_stage(&t);
    uint64_t bytes = 0;
    assert_ok(clattn_workspace_size(l->plan, &t.args, &bytes, &last_error));
    assert_refused(clattn_forward(l->plan, &t.args, NULL, &last_error), CLATTN_INVALID_ARGUMENT, "workspace");
    const clattn_launch launch = {.size = sizeof launch, .workspace = scratch_buffer(l->device, bytes - 1)};
    assert_refused(clattn_forward(l->plan, &t.args, &launch, &last_error), CLATTN_INVALID_ARGUMENT,
                   "workspace");
    assert_mentions_number(last_error.message, bytes);
    scratch_release(launch.workspace);
    trial_free(&t);
}

static void its_kernels_can_be_named(void **state) {
    clattn_plan_options options = serving_options;
    options.kernel = "simple";
    layer alone = layer_open(NULL, options);
    assert_string_equal(alone.decode.kernel, "");
    layer_close(&alone);

    options.decode_kernel = "decode";
    layer both = layer_open(NULL, options);
    assert_string_equal(both.info.kernel, "simple");
    assert_string_equal(both.decode.kernel, is_on_cpu(*state) ? "decode:cpu" : "decode:gpu");
    assert_string_equal(both.one_query.kernel, "");
    each_sequence_is_served_by_one_of_the_kernels(&(void *){&both});
    layer_close(&both);
}

static void assert_refuses_plan(const layer *l, clattn_plan_options options, const char *cause) {
    clattn_plan *plan = NULL;
    options.size = sizeof options;
    assert_refused(clattn_plan_create(l->device, &options, &plan, &last_error), CLATTN_INVALID_ARGUMENT,
                   cause);
}

static void a_decode_kernel_must_fit_the_other_options(void **state) {
    clattn_plan_options options = serving_options;
    options.decode_kernel = "tiled";
    assert_refuses_plan(*state, options, "not a decode kernel");
    options.decode_kernel = "decoder";
    assert_refuses_plan(*state, options, "'decoder' is none of");
    options.kernel = options.decode_kernel = "decode";
    assert_refuses_plan(*state, options, "cannot be given beside");
    options.kernel = NULL;
    options.features &= ~(uint32_t)CLATTN_WITH_DECODE;
    assert_refuses_plan(*state, options, "decode_kernel needs CLATTN_WITH_DECODE");
}

/* Its partial results would take over 50 MB. Rounds of unequal size reuse a smaller workspace. */
static void a_large_batch_is_taken_in_rounds(void **state) {
    enum { BATCH = 7, HEADS = 128, VALUE_DIM = 512, QUERIES = 8, KEYS = 1100, LEAST_SPLITS = 4 };
    layer l = layer_open(
        NULL, (clattn_plan_options){
                  .heads = HEADS, .kv_heads = 1, .head_dim = 2, .value_dim = VALUE_DIM, .kernel = "decode"});
    sequence sequences[BATCH];
    for (int b = 0; b < BATCH; b++)
        sequences[b] = (sequence){.q_len = b == 1 ? QUERIES : 1, .kv_len = b == 1 ? 9 : KEYS - 100 * b};
    trial t = trial_of(&l, sequences, BATCH, 1);
    trial_stage(&t);
    uint64_t bytes = 0;
    assert_ok(clattn_workspace_size(l.plan, &t.args, &bytes, &last_error));
    assert_in_range(bytes, 1, sizeof(float) * BATCH * HEADS * QUERIES * LEAST_SPLITS * VALUE_DIM - 1);
    trial_run(&t);
    trial_finish(&t);
    layer_close(&l);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_names_its_second_kernel),
        cmocka_unit_test(zen_4_fetches_into_its_second_cache),
        cmocka_unit_test(random_problems),
        cmocka_unit_test(each_sequence_is_served_by_one_of_the_kernels),
        cmocka_unit_test(batch_invariance),
        cmocka_unit_test(a_long_cache_needs_its_whole_workspace),
        cmocka_unit_test(its_kernels_can_be_named),
        cmocka_unit_test(a_decode_kernel_must_fit_the_other_options),
        cmocka_unit_test(a_large_batch_is_taken_in_rounds),
    };
    return cmocka_run_group_tests(tests, set_up_serving_layer, tear_down_layer);
}
