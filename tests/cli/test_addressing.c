/* The command line works out for itself where keys lie, from the public headers' words, so that selftest can
 * catch a kernel that reads the wrong ones. This holds it to cl/shared/storage.h. No device is used. */
#include "cli/fixture.h"
#include "cli/library_view.h"

#include "problem/sequences.h"
#include "problem/visible.h"
#include "problem/workload.h"

enum { MOST_SLOTS = 64 };

static void mark_seen(void *seen, clattn_span slots) {
    for (int32_t slot = slots.begin; slot < slots.end; slot++)
        ((bool *)seen)[slot] = true;
}

/* Returns how many slots the query sees. */
static int compare_query(const char *line, const problem *work, int32_t sequence, int32_t query) {
    bool seen[MOST_SLOTS] = {0};
    clattn_error error;
    assert_in_range(work->args.kv_len, 1, MOST_SLOTS);
    assert_true(visit_visible_keys(work, sequence, 0, query, mark_seen, seen, &error));
    int count = 0;
    for (int32_t slot = 0; slot < work->args.kv_len; slot++) {
        const slot_view expected = library_view(&work->layer, &work->args, sequence, query, slot);
        const key_place place = seen[slot] ? sequence_key_place(&work->args, sequence, slot) : (key_place){0};
        if (seen[slot] != expected.seen || place.item != expected.block || place.row != expected.row)
            fail_msg("%s: sequence %d, query %d, slot %d: seen is %d at (%d, %d), but in the library %d at "
                     "(%d, %d)",
                     line, sequence, query, slot, seen[slot], place.item, place.row, expected.seen,
                     expected.block, expected.row);
        count += seen[slot];
    }
    return count;
}

static void compare(const char *line) {
    workload flags = {0};
    problem work = problem_empty();
    clattn_error error;
    if (!flags_parse_line(workload_sections, line, &flags, &test_scope, &error) ||
        !workload_describe(&flags, &work, &test_scope, &error) ||
        !workload_fill(&flags, &work, &test_scope, &error))
        fail_msg("%s: %s", line, error.message);
    int pairs = 0;
    for (int32_t sequence = 0; sequence < work.args.batch; sequence++)
        for (int32_t query = 0; query < work.args.q_len; query++)
            pairs += compare_query(line, &work, sequence, query);
    assert_true(pairs > 0);
}

static void padded_and_packed(void **state) {
    compare("--queries 4 --keys 12 --q-lens 4,2 --kv-lens 9,5 --left-pad 3,1 --causal");
    compare("--packed --q-lens 3,0,5 --kv-lens 7,2,5 --window 4");
}

static void pages(void **state) {
    compare("--queries 3 --kv-lens 40,7 --page-size 3 --window 8 --keep-first 2");
    compare("--queries 2 --kv-lens 9,16 --page-size 1");
    compare("--packed --q-lens 1,4 --kv-lens 33,16 --page-size 16 --causal");
}

static void rings(void **state) {
    compare("--queries 3 --kv-lens 61,5,11 --ring-slots 11 --window 6 --keep-first 3");
    compare("--queries 1 --kv-lens 8,9,64 --ring-slots 8 --window 8");
}

static void draft_steps(void **state) {
    compare("--tokens 6 --draft-steps 3 --q-lens 6,2 --kv-lens 6,2");
    compare("--queries 4 --keys 9 --draft-steps 2 --window 3 --left-pad 0,2");
}

int main(void) {
    const struct CMUnitTest tests[] = {scratch_test(padded_and_packed), scratch_test(pages),
                                       scratch_test(rings), scratch_test(draft_steps)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
