/* Every allocation, OpenCL call and file operation of the library fails in turn. Each gives an error that
 * names the cause, or a right result by a fallback. Nothing leaks, and the handles stay usable. */
#include "embedding/faults/groups.h"
#include "embedding/support/sweep.h"
#include "harness/sandbox.h"

#include <stdlib.h>
#include <string.h>

static void every_function_that_the_library_calls_has_failed(void **state) {
    file_contents calls = file_read(FALLIBLE_CALLS);
    int count = 0;
    for (const char *name = strtok(calls.bytes, "\n"); name; name = strtok(NULL, "\n"), count++)
        if (!has_ever_failed(name))
            fail_with("the library calls %s, which never failed: it needs a wrapper in wrappers.c and a test "
                      "that reaches it, or else a place among the infallible in watch.cmake",
                      name);
    assert_int_not_equal(count, 0);
    print_message("%d faults in %d functions: %d gave an error, and the others had a fallback.\n",
                  faults_injected, count, faults_reported);
    free(calls.bytes);
}

static void nothing_is_held_at_the_end(void **state) {
    print_things_held();
    assert_int_equal(things_held(), 0);
}

/* An argument is a pattern for the names of the tests to run. */
int main(int argc, char **argv) {
    cmocka_set_test_filter(argc > 1 ? argv[1] : "*");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_function_that_the_library_calls_has_failed),
        cmocka_unit_test(nothing_is_held_at_the_end),
    };
    int failed = test_devices();
    failed += test_plans();
    failed += test_calls();
    failed += test_caches();
    return failed + cmocka_run_group_tests(tests, NULL, NULL);
}
