/* The linker sends selftest's calls of both passes here, where a fault can be planted. */
#include "cli/fixture.h"

#include "commands/command.h"

#include <clattn/clattn.h>

static enum { NO_FAULT, WINDOW_ONE_WIDER, DECLINES, BACKWARD_FORGETS_THE_SEED } fault;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__typeof__(clattn_forward_host) __real_clattn_forward_host, __wrap_clattn_forward_host;

clattn_status __wrap_clattn_forward_host(clattn_plan *plan, const clattn_args *args, clattn_error *error) {
    if (fault == DECLINES) {
        error_set(error, CLATTN_UNSUPPORTED, "not today");
        return error->status;
    }
    clattn_args changed = *args;
    changed.window += fault == WINDOW_ONE_WIDER && args->window > 0;
    return __real_clattn_forward_host(plan, &changed, error);
}

__typeof__(clattn_backward_host) __real_clattn_backward_host, __wrap_clattn_backward_host;

clattn_status __wrap_clattn_backward_host(clattn_plan *plan, const clattn_args *args,
                                          const clattn_gradients *gradients, clattn_error *error) {
    clattn_args changed = *args;
    changed.seed = fault == BACKWARD_FORGETS_THE_SEED ? 0 : args->seed;
    return __real_clattn_backward_host(plan, &changed, gradients, error);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* Asserts the exit status, and returns the report. */
static const char *selftest(int status, const char *flags) {
    clattn_error error;
    void *options = scope_alloc(&test_scope, 1, selftest_command.options_size, &error);
    assert_true(flags_parse_line(selftest_command.sections, "--kernel simple --report report.txt", options,
                                 &test_scope, &error) &&
                flags_parse_line(selftest_command.sections, flags, options, &test_scope, &error));
    assert_int_equal(selftest_command.run(options, &test_scope, &error) ? 0 : exit_status(&error), status);
    return load_text("report.txt");
}

static void a_sound_kernel_passes(void **state) {
    fault = NO_FAULT;
    const char *report = selftest(0, "--only f32-64/");
    assert_contains(report, clattn_version());
    assert_contains(report, "driver");
    assert_contains(report, "\n16 passed, 0 failed, 0 skipped\n");
}

static void a_fault_is_reported_with_the_command_that_repeats_it(void **state) {
    fault = WINDOW_ONE_WIDER;
    const char *report = selftest(1, "--only f32-64/");
    assert_contains(report, "FAIL  simple f32-64/window: ");
    assert_contains(report, "clattn selftest --kernel simple --only f32-64/window");
    assert_contains(report, "\n11 passed, 5 failed, 0 skipped\n");
}

static void skipping_everything_is_no_success(void **state) {
    fault = DECLINES;
    const char *report = selftest(2, "--only f32-64/");
    assert_contains(report, "skip  simple f32-64/full: not today");
    assert_contains(report, "\nskip  simple     f32-64 ");
    assert_contains(report, "\n0 passed, 0 failed, 16 skipped\n");
}

static void a_fault_in_the_backward_pass_alone_is_found(void **state) {
    fault = BACKWARD_FORGETS_THE_SEED;
    const char *report = selftest(1, "--only f32-64-train/");
    assert_contains(report, "FAIL  simple f32-64-train/dropout: ");
    assert_contains(report, " --backward-tiles 'rows=");
    assert_contains(report, "\n19 passed, 1 failed, 0 skipped\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_sound_kernel_passes),
        scratch_test(a_fault_is_reported_with_the_command_that_repeats_it),
        scratch_test(skipping_everything_is_no_success),
        scratch_test(a_fault_in_the_backward_pass_alone_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
