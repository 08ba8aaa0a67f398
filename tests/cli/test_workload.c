/* The problems that bench and selftest build from flags are what they claim to be. No device is used. */
#include "cli/fixture.h"

#include "problem/random.h"
#include "problem/suites.h"
#include "problem/visible.h"
#include "problem/workload.h"

#include <math.h>
#include <stdlib.h>

static workload flags;
static clattn_error error;

static bool try_describe(const char *line, problem *work) {
    flags = (workload){0};
    return flags_parse_line(workload_sections, line, &flags, &test_scope, &error) &&
           workload_describe(&flags, work, &test_scope, &error);
}

static problem describe(const char *line) {
    problem work;
    if (!try_describe(line, &work)) {
        fail_msg("%s: %s", line, error.message);
        abort(); /* an analyser does not know that cmocka has left already */
    }
    return work;
}

static void packed_sequences_get_offsets_and_tight_bounds(void **state) {
    const clattn_args args = describe("--packed --q-lens 3000,2x2").args;
    const int32_t offsets[] = {0, 3000, 3002, 3004};
    assert_memory_equal(args.cu_q.host, offsets, sizeof offsets);
    assert_memory_equal(args.cu_kv.host, offsets, sizeof offsets);
    assert_true(args.q_len == 3000 && args.kv_len == 3000 && args.kv_tokens == 3004);
}

static void pages_are_shuffled_and_hidden_ones_are_freed(void **state) {
    const clattn_args args = describe("--queries 1 --keys 100 --window 58 --page-size 4").args;
    assert_true(args.page_table_width == 25 && args.page_count == 15);
    const int32_t *table = args.page_table.host;
    unsigned used = 0, neighbours = 0;
    for (int page = 0; page < 10; page++)
        assert_true(table[page] == -1);
    for (int page = 10; page < 25; page++) {
        used |= 1U << table[page];
        neighbours += table[page] == table[page - 1] + 1;
    }
    assert_int_equal(used, (1U << 15) - 1);
    assert_in_range(neighbours, 0, 4);
}

static void the_unseen_rows_of_a_ring_are_poisoned(void **state) {
    problem work =
        describe("--heads 1 --dim 1 --queries 1 --keys 13 --ring-slots 6 --window 3 --keep-first 1");
    assert_true(workload_fill(&flags, &work, &test_scope, &error) &&
                poison_unseen_keys(&work, &test_scope, &error));
    for (int row = 0; row < 6; row++)
        assert_int_equal(isnan(((const float *)work.args.k.host)[row]) != 0, row == 3 || row == 4);
}

static void documents_are_the_same_by_each_means(void **state) {
    const problem by_fn = describe("--heads 1 --dim 1 --tokens 5 --documents 2");
    assert_true(by_fn.args.causal);
    assert_memory_equal(by_fn.args.aux.host, ((int32_t[]){0, 0, 0, 1, 1}), 5 * sizeof(int32_t));

    const problem chunked = documents_as_chunks(&flags.documents, &by_fn);
    double flops;
    assert_true(visible_flops(&chunked, &flops, &error) && flops == 4 * (6 + 3));

    assert_memory_equal(describe("--queries 3 --keys 5 --documents 2 --dense").args.mask.host,
                        ((char[3][5]){{1, 1, 1, 0, 0}, {0, 0, 0, 1, 0}, {0, 0, 0, 1, 1}}), 15);
}

static void every_row_of_the_suites_is_a_problem(void **state) {
    const char *const *const suites[] = {cpu_suite, gpu_suite};
    for (size_t i = 0; i < COUNT_OF(suites); i++)
        for (const char *const *line = suites[i]; *line; line++)
            assert_true(describe(*line).args.batch > 0);
}

static void a_refusal_names_the_flag(void **state) {
    static const char *const refusals[][2] = {
        {"--page-size 16 --ring-slots 64", "--page-size and --ring-slots"},
        {"--packed --batch 2 --tokens 1000000000", "--packed: the sequences have more than"},
        {"--documents 8 --window 9", "--documents is a whole mask, and cannot be combined with --window 9"},
        {"--documents 8 --mask-fn 1", "cannot be combined with --mask-fn"},
        {"--backward --page-size 16", "--backward: there are no gradients for paged keys"},
        {"--dense", "--dense needs --documents"},
        {"--kv-dtype q8_0 --value-dim 80", "K and V have 128 and 80"},
    };
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        problem work;
        assert_false(try_describe(refusals[i][0], &work));
        assert_int_equal(exit_status(&error), 2);
        assert_contains(error.message, refusals[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(packed_sequences_get_offsets_and_tight_bounds),
        scratch_test(pages_are_shuffled_and_hidden_ones_are_freed),
        scratch_test(the_unseen_rows_of_a_ring_are_poisoned),
        scratch_test(documents_are_the_same_by_each_means),
        scratch_test(every_row_of_the_suites_is_a_problem),
        scratch_test(a_refusal_names_the_flag),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
