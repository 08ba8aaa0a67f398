/* Bad offsets, pages and rings are refused by name where the host can see them. */
#include "harness/checks.h"
#include "harness/trial.h"

enum { PAGE_SIZE = 4, PAGES_EACH = 3, WINDOW = 5 };

static const sequence sequences[] = {
    {.q_len = 2, .kv_len = 3}, {.q_len = 3, .kv_len = PAGES_EACH * PAGE_SIZE}, {.q_len = 1, .kv_len = 6}};

/* The ring is the smallest that a step of three allows. */
static const arrangement packing = {.packed_queries = true, .keys = PACKED},
                         paging = {.keys = PAGED, .page_size = PAGE_SIZE},
                         ring = {.keys = RING, .ring_slots = WINDOW + 2};

static trial staged_on_host(const layer *l, arrangement a) {
    trial t = trial_of(l, sequences, COUNT(sequences), 1);
    t.problem.rules.window = WINDOW;
    t.arrangement = a;
    trial_place_all(&t, (placement){.on_host = true});
    trial_stage(&t);
    return t;
}

/* `change` spoils the valid trial `t`. */
#define assert_change_refused(l, arranged, change, name)                                                     \
    do {                                                                                                     \
        trial t = staged_on_host(l, arranged);                                                               \
        change;                                                                                              \
        assert_refused(clattn_forward_host(t.layer->plan, &t.args, &last_error), CLATTN_INVALID_ARGUMENT,    \
                       name);                                                                                \
        trial_free(&t);                                                                                      \
    } while (0)

static void set_entry(trial *t, operand table, int index, int32_t value) {
    storage_set_entry(t->layer->device, &t->stored[table], index, value);
}

static void the_unchanged_calls_work(void **state) {
    const arrangement arrangements[] = {packing, paging, ring};
    for (int n = 0; n < COUNT(arrangements); n++) {
        trial t = staged_on_host(*state, arrangements[n]);
        trial_run(&t);
        trial_finish(&t);
    }
}

static void bad_offsets(void **state) {
    for (operand table = CU_Q; table <= CU_KV; table++) {
        assert_change_refused(*state, packing, set_entry(&t, table, 0, -1), operand_names[table]);
        assert_change_refused(*state, packing, set_entry(&t, table, 2, 1), operand_names[table]);
    }
    assert_change_refused(*state, packing, t.args.q_tokens--, "cu_q");
    assert_change_refused(*state, packing, t.args.kv_tokens--, "cu_kv");
    assert_change_refused(*state, packing, t.args.q_len--, "cu_q");
    assert_change_refused(*state, packing, t.args.kv_len--, "cu_kv");
}

static void bad_pages(void **state) {
    const int needed = 2 * PAGES_EACH - 1;
    assert_change_refused(*state, paging, set_entry(&t, PAGE_TABLE, needed, t.args.page_count), "page_table");
    assert_change_refused(*state, paging, set_entry(&t, PAGE_TABLE, needed, -2), "page_table");
    assert_change_refused(*state, paging, t.args.page_size = 0, "page_size");
    assert_change_refused(*state, paging, t.args.page_count = -1, "page_count");
}

/* The second sequence's last query sees its last key, unless the mask hides that page. */
static void a_missing_page_needs_a_mask_that_hides_it(void **state) {
    unsigned char shown[PAGES_EACH * PAGE_SIZE] = {0};
    clattn_plan_options options = plain_options; /* without mask_fn, which the host cannot evaluate */
    options.features = CLATTN_WITH_MASK | CLATTN_WITH_PAGES;
    options.kernel = "simple"; /* which compiles fastest */
    layer masked = layer_open(NULL, options);
    trial t = staged_on_host(&masked, paging);
    assert_true(t.args.kv_len <= COUNT(shown));
    t.args.mask = (clattn_tensor){.host = shown, .layout = CLATTN_STRIDED};
    set_entry(&t, PAGE_TABLE, 2 * PAGES_EACH - 1, -1);
    shown[COUNT(shown) - PAGE_SIZE - 1] = 1;
    assert_ok(clattn_forward_host(t.layer->plan, &t.args, &last_error));
    shown[COUNT(shown) - 1] = 1;
    assert_refused(clattn_forward_host(t.layer->plan, &t.args, &last_error), CLATTN_INVALID_ARGUMENT,
                   "page_table");
    trial_free(&t);
    layer_close(&masked);
}

static void lengths_past_the_page_table(void **state) {
    assert_change_refused(*state, paging, set_entry(&t, KV_LENS, 1, t.args.kv_len + 1), "kv_lens");
    assert_change_refused(*state, paging, t.args.page_table_width = PAGES_EACH - 1, "page_table_width");
}

static void rings_that_have_lost_a_key(void **state) {
    assert_change_refused(*state, ring, t.args.ring_slots--, "ring_slots");
    assert_change_refused(*state, ring, t.args.window++, "ring_slots");
    assert_change_refused(*state, ring, t.args.window = 0, "ring_slots");
    assert_change_refused(*state, ring, t.args.keep_first = 1, "ring_slots");
    assert_change_refused(*state, ring, t.args.keep_first = t.args.ring_slots, "ring_slots");
}

static void lengths_past_the_next_offset(void **state) {
    const clattn_array q_lens = {.host = (int32_t[]){3, 1, 1}}, kv_lens = {.host = (int32_t[]){1, 1, 7}};
    assert_change_refused(*state, packing, t.args.q_lens = q_lens, "q_lens[0]");
    assert_change_refused(*state, packing, t.args.kv_lens = kv_lens, "kv_lens[2]");
}

static void two_answers_to_one_question(void **state) {
    assert_change_refused(*state, packing, t.args.ring_slots = 20, "ring_slots");
    assert_change_refused(*state, paging, t.args.ring_slots = 20, "ring_slots");
}

static void features_that_the_plan_lacks(void **state) {
    layer plain = layer_open(NULL, plain_options);
    assert_change_refused(&plain, paging, (void)0, "CLATTN_WITH_PAGES");
    assert_change_refused(&plain, ring, (void)0, "CLATTN_WITH_RING");
    layer_close(&plain);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_unchanged_calls_work),
        cmocka_unit_test(bad_offsets),
        cmocka_unit_test(bad_pages),
        cmocka_unit_test(a_missing_page_needs_a_mask_that_hides_it),
        cmocka_unit_test(lengths_past_the_page_table),
        cmocka_unit_test(rings_that_have_lost_a_key),
        cmocka_unit_test(lengths_past_the_next_offset),
        cmocka_unit_test(two_answers_to_one_question),
        cmocka_unit_test(features_that_the_plan_lacks),
    };
    return cmocka_run_group_tests(tests, set_up_featured_layer, tear_down_layer);
}
