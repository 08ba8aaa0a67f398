/* The library's spans of visible keys against the oracle's rule for single pairs. */
#include "harness/checks.h"
#include "harness/rules.h"

typedef struct question {
    mask_rules rules;
    sequence sequence;
    clattn_distances distances;
    clattn_args args;
} question;

static void ask_about(question *q, int32_t queries, int32_t slots) {
    q->args = (clattn_args){.size = sizeof q->args,
                            .batch = 1,
                            .q_len = queries,
                            .kv_len = slots,
                            .q_lens = {.host = &q->sequence.q_len},
                            .kv_lens = {.host = &q->sequence.kv_len},
                            .left_pad = {.host = &q->sequence.left_pad}};
    rules_to_args(&q->rules, &q->args, &q->distances);
}

static void find_spans(const question *q, int32_t query, clattn_span spans[2]) {
    assert_ok(clattn_visible_keys(&q->args, 0, query, spans, &last_error));
    assert_true(spans[0].begin <= spans[0].end && spans[1].begin <= spans[1].end);
    bool both_hold_keys = spans[0].begin < spans[0].end && spans[1].begin < spans[1].end;
    assert_true(!both_hold_keys || spans[0].end <= spans[1].begin);
}

/* Returns whether the query sees the slot. */
static bool check_slot(const question *q, int32_t query, const clattn_span spans[2], int64_t slot) {
    bool seen =
        (spans[0].begin <= slot && slot < spans[0].end) || (spans[1].begin <= slot && slot < spans[1].end);
    if (seen != oracle_allows(&q->rules, &q->sequence, query, slot - q->sequence.left_pad)) {
        rules_print(&q->rules);
        sequence_print(&q->sequence);
        fail_with("query %d sees [%d, %d) and [%d, %d), which is wrong at slot %lld", query, spans[0].begin,
                  spans[0].end, spans[1].begin, spans[1].end, (long long)slot);
    }
    return seen;
}

static void check_every_pair(question *q) {
    /* The tensors are longer than the sequence, as in a ragged batch. */
    ask_about(q, q->sequence.q_len + 1, q->sequence.left_pad + q->sequence.kv_len + 1);
    uint64_t seen = 0;
    for (int32_t query = 0; query < q->args.q_len; query++) {
        clattn_span spans[2];
        find_spans(q, query, spans);
        for (int32_t slot = -1; slot <= q->args.kv_len; slot++)
            seen += check_slot(q, query, spans, slot);
    }
    uint64_t counted = 0;
    assert_ok(clattn_count_pairs(&q->args, &counted, &last_error));
    assert_int_equal(counted, seen);
}

static void every_small_combination(void **state) {
    const rule_grid grid = {.q_offset = CHOICES(-3, -1, 0, 2),
                            .window = CHOICES(0, 1, 2, 3, 7),
                            .distance = CHOICES(-1, 0, 1, 3),
                            .prefix = CHOICES(0, 1, 3, 7),
                            .keep_first = CHOICES(0, 1, 3, 7),
                            .chunk = CHOICES(0, 1, 2, 3)};
    question q;
    for (int index = 0; rule_grid_at(&grid, index, &q.rules); index++)
        for (int q_len = 0; q_len <= 5; q_len++)
            for (int kv_len = 0; kv_len <= 6; kv_len++) {
                q.sequence = (sequence){.q_len = q_len, .kv_len = kv_len, .left_pad = (q_len + kv_len) % 3};
                check_every_pair(&q);
            }
}

/* The answer can change only at a span's end or at a rule's, so the slots around those stand for all. */
static void check_around_the_edges(const question *q, int32_t query) {
    clattn_span spans[2];
    find_spans(q, query, spans);
    const mask_rules *r = &q->rules;
    int64_t p = oracle_position(r, &q->sequence, query);
    int64_t chunk_start = r->chunk ? p / r->chunk * r->chunk : 0;
    const int64_t edges[] = {spans[0].begin,
                             spans[0].end,
                             spans[1].begin,
                             spans[1].end,
                             0,
                             q->sequence.kv_len,
                             r->prefix,
                             r->keep_first,
                             p,
                             p - r->window,
                             p - r->left,
                             p + r->right,
                             chunk_start,
                             chunk_start + r->chunk};
    for (int n = 0; n < COUNT(edges); n++)
        for (int step = -1; step <= 1; step++)
            check_slot(q, query, spans, edges[n] + step);
}

static void ends_of_the_int_range(void **state) {
    enum { LONGEST = CLATTN_MAX_LENGTH };
    const rule_grid grid = {.q_offset = CHOICES(INT32_MIN, -LONGEST, 0, LONGEST, INT32_MAX),
                            .window = CHOICES(0, 1, LONGEST, INT32_MAX),
                            .distance = CHOICES(-1, 0, LONGEST, INT32_MAX),
                            .prefix = CHOICES(0, LONGEST - 1, INT32_MAX),
                            .keep_first = CHOICES(0, 2, INT32_MAX),
                            .chunk = CHOICES(0, 3, LONGEST, INT32_MAX)};
    const sequence sequences[] = {{.q_len = 3, .kv_len = 5},
                                  {.q_len = 3, .kv_len = LONGEST},
                                  {.q_len = LONGEST, .kv_len = 5},
                                  {.q_len = LONGEST, .kv_len = LONGEST}};
    question q;
    for (int index = 0; rule_grid_at(&grid, index, &q.rules); index++)
        for (int n = 0; n < COUNT(sequences); n++) {
            q.sequence = sequences[n];
            ask_about(&q, q.sequence.q_len, q.sequence.kv_len);
            check_around_the_edges(&q, 0);
            check_around_the_edges(&q, q.sequence.q_len / 2);
            check_around_the_edges(&q, q.sequence.q_len - 1);
        }
}

static void each_sequence_has_its_own_prefix(void **state) {
    const int32_t prefixes[] = {0, 3};
    clattn_args args = {
        .size = sizeof args, .batch = 2, .q_len = 4, .kv_len = 4, .prefixes = {.host = prefixes}};
    uint64_t pairs = 0;
    assert_ok(clattn_count_pairs(&args, &pairs, &last_error));
    assert_int_equal(pairs, (1 + 2 + 3 + 4) + (3 + 3 + 3 + 4));
}

static void bad_arguments_are_named(void **state) {
    const clattn_status invalid = CLATTN_INVALID_ARGUMENT;
    const clattn_args args = {.size = sizeof args, .batch = 2, .q_len = 3, .kv_len = 4};
    clattn_span spans[2];
    assert_refused(clattn_visible_keys(NULL, 0, 0, spans, &last_error), invalid, "args");
    assert_refused(clattn_visible_keys(&args, -1, 0, spans, &last_error), invalid, "sequence_index");
    assert_refused(clattn_visible_keys(&args, 2, 0, spans, &last_error), invalid, "sequence_index");
    assert_refused(clattn_visible_keys(&args, 0, -1, spans, &last_error), invalid, "query");
    assert_refused(clattn_visible_keys(&args, 0, 3, spans, &last_error), invalid, "query");
    assert_refused(clattn_visible_keys(&args, 0, 0, NULL, &last_error), invalid, "spans");
    assert_refused(clattn_count_pairs(&args, NULL, &last_error), invalid, "pairs");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_small_combination),
        cmocka_unit_test(ends_of_the_int_range),
        cmocka_unit_test(each_sequence_has_its_own_prefix),
        cmocka_unit_test(bad_arguments_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
