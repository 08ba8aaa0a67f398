/* Attention over parts of the keys, merged, is attention over them all. */
#include "harness/checks.h"
#include "harness/generate.h"

enum { BATCH = 2, QUERIES = 7, KEYS = 60 };

/* The same tensors every time, of which the keys from `begin` to `end` count. Staged, and not run. */
static trial over_keys(const layer *l, int begin, int end, bool with_sinks, placement where) {
    trial t = trial_new(l, BATCH, QUERIES, KEYS, 1);
    for (int b = 0; b < BATCH; b++)
        t.problem.sequences[b] = (sequence){.q_len = QUERIES, .kv_len = end - begin, .left_pad = begin};
    if (with_sinks)
        add_sinks(&t);
    trial_place_all(&t, where);
    trial_stage(&t);
    return t;
}

static trial part(const layer *l, int begin, int end, bool with_sinks, placement where) {
    trial t = over_keys(l, begin, end, with_sinks, where);
    trial_run(&t);
    return t;
}

static clattn_merge_args merging(const trial *a, const trial *b, const trial *into) {
    return (clattn_merge_args){.size = sizeof(clattn_merge_args),
                               .batch = BATCH,
                               .q_len = QUERIES,
                               .out_a = a->args.out,
                               .lse_a = a->args.lse,
                               .out_b = b->args.out,
                               .lse_b = b->args.lse,
                               .out = into->args.out,
                               .lse = into->args.lse};
}

static void merge(const trial *a, const trial *b, const trial *into) {
    const clattn_merge_args args = merging(a, b, into);
    if (args.out.host)
        assert_ok(clattn_merge_host(into->layer->plan, &args, &last_error));
    else
        assert_ok(clattn_merge(into->layer->plan, &args, NULL, &last_error));
}

/* Frees all three. */
static void check_merge(trial a, trial b, trial whole) {
    merge(&a, &b, &whole);
    trial_finish(&whole);
    trial_free(&a);
    trial_free(&b);
}

static const placement in_buffers = {0}, token_major = {.layout = CLATTN_BSHD},
                       with_gaps = {.layout = CLATTN_STRIDED, .misaligned = true},
                       on_host = {.layout = CLATTN_STRIDED, .on_host = true};

static void two_halves_make_the_whole(void **state) {
    const layer *l = *state;
    check_merge(part(l, 0, 30, false, in_buffers), part(l, 30, KEYS, false, token_major),
                over_keys(l, 0, KEYS, false, with_gaps));
    check_merge(part(l, 0, 1, false, on_host), part(l, 1, KEYS, false, in_buffers),
                over_keys(l, 0, KEYS, false, on_host));
}

static void sinks_come_with_one_part(void **state) {
    const layer *l = *state;
    for (int cut = 0; cut <= KEYS; cut += KEYS / 2)
        check_merge(part(l, 0, cut, true, in_buffers), part(l, cut, KEYS, false, in_buffers),
                    over_keys(l, 0, KEYS, true, in_buffers));
}

/* An lse of -inf beside an output that was never written, and so is NaN. */
static trial empty_part(const layer *l) {
    trial t = part(l, 0, 0, false, in_buffers);
    trial unwritten = over_keys(l, 0, 0, false, in_buffers);
    storage_free(&t.stored[OUT]);
    t.stored[OUT] = unwritten.stored[OUT];
    t.args.out = unwritten.args.out;
    unwritten.stored[OUT] = (storage){0};
    trial_free(&unwritten);
    return t;
}

static void empty_parts_count_for_nothing(void **state) {
    const layer *l = *state;
    check_merge(empty_part(l), part(l, 0, KEYS, false, in_buffers), over_keys(l, 0, KEYS, false, in_buffers));
    check_merge(part(l, 0, KEYS, false, in_buffers), empty_part(l), over_keys(l, 0, KEYS, false, in_buffers));
    check_merge(empty_part(l), empty_part(l), over_keys(l, 0, 0, false, in_buffers));
}

/* The gathering part is given as the first one and as the second one. */
static void gather_in_place(const layer *l, placement where) {
    trial gathered = part(l, 0, 20, false, where);
    trial second = part(l, 20, 45, false, where), third = part(l, 45, KEYS, false, where);
    merge(&gathered, &second, &gathered);
    merge(&third, &gathered, &gathered);

    trial whole = over_keys(l, 0, KEYS, false, where);
    gathered.expected = oracle_forward(&whole.problem);
    trial_read_back(&gathered);
    trial_compare(&gathered);
    trial_free(&whole);
    trial_free(&gathered);
    trial_free(&second);
    trial_free(&third);
}

static void many_parts_are_gathered_in_place(void **state) {
    gather_in_place(*state, in_buffers);
    gather_in_place(*state, on_host);
}

static void the_merged_lse_is_optional(void **state) {
    const layer *l = *state;
    trial whole = over_keys(l, 0, KEYS, false, in_buffers);
    storage_free(&whole.stored[LSE]);
    whole.args.lse = (clattn_tensor){0};
    check_merge(part(l, 0, 9, false, in_buffers), part(l, 9, KEYS, false, in_buffers), whole);
}

/* `change` is an assignment to a copy of valid `args`. */
#define assert_merge_refused(plan, change, name)                                                             \
    do {                                                                                                     \
        clattn_merge_args args = merging(&t, &t, &t);                                                        \
        change;                                                                                              \
        assert_refused(clattn_merge(plan, &args, NULL, &last_error), CLATTN_INVALID_ARGUMENT, name);         \
    } while (0)

static void bad_arguments_are_named(void **state) {
    const layer *l = *state;
    trial t = part(l, 0, KEYS, false, (placement){.unguarded = true});
    assert_merge_refused(NULL, (void)0, "plan");
    assert_merge_refused(l->plan, args.batch = -1, "batch");
    assert_merge_refused(l->plan, args.q_len = -1, "q_len");
    assert_merge_refused(l->plan, args.lse_a = (clattn_tensor){0}, "lse_a");
    assert_merge_refused(l->plan, args.out = (clattn_tensor){0}, "out");
    assert_merge_refused(l->plan, args.out_b.offset += 4, "out_b");

    clattn_plan *without = NULL;
    assert_ok(clattn_plan_create(l->device, &plain_options, &without, &last_error));
    assert_merge_refused(without, (void)0, "CLATTN_WITH_MERGE");
    clattn_plan_release(without);
    trial_finish(&t);
}

static int set_up_f32(void **state) {
    clattn_plan_options options = plain_options;
    options.features = CLATTN_WITH_MERGE;
    return set_up_layer(state, options);
}

static int set_up_bf16(void **state) {
    return set_up_layer(state, (clattn_plan_options){.heads = 3,
                                                     .head_dim = 8,
                                                     .value_dim = 21,
                                                     .type = CLATTN_BF16,
                                                     .features = CLATTN_WITH_MERGE,
                                                     .kernel = "simple"});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_halves_make_the_whole),     cmocka_unit_test(sinks_come_with_one_part),
        cmocka_unit_test(empty_parts_count_for_nothing), cmocka_unit_test(many_parts_are_gathered_in_place),
        cmocka_unit_test(the_merged_lse_is_optional),    cmocka_unit_test(bad_arguments_are_named),
    };
    return cmocka_run_group_tests(tests, set_up_f32, tear_down_layer) +
           cmocka_run_group_tests(tests, set_up_bf16, tear_down_layer);
}
