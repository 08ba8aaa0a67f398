/* The command line on the driver of odd_driver.c. */
#include "cli/fixture.h"

#define ODD(oddity) "ODDITY=" oddity " '" CLATTN_ON_ODD_DRIVER "' "
#define RUN "run --q x.npy --k x.npy --v x.npy --out out.npy --kernel simple "
#define TRAIN RUN "--dout x.npy --dq dq.npy "

static void a_command_that_ends_in_an_error_fails_the_run(void **state) {
    static const char *const commands[] = {
        ODD("clEnqueueNDRangeKernel") RUN,
        ODD("clEnqueueNDRangeKernel") TRAIN,
        ODD("clattn_forward") RUN "--repeat 1",
        ODD("clEnqueueWriteBuffer") RUN "--repeat 1",
        ODD("clattn_backward") TRAIN "--repeat 1",
        ODD("clattn_forward") TRAIN "--repeat 1",
        ODD("clattn_summarise") "bench --tokens 64 --heads 1 --dim 64 --documents 2 --dense --json",
        ODD("clEnqueueNDRangeKernel") "bench --peak --json",
    };
    save_array("x.npy", NPY_F32, (npy_shape){2, {20, 64}}, (float[20 * 64]){1});
    shell(0, ODD("none") TRAIN "--repeat 1 && rm out.npy dq.npy");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        assert_string_equal(shell(1, commands[i]), "");
        assert_contains(last_errors(), "a command on the device failed");
        shell(0, "test ! -e out.npy && test ! -e dq.npy");
    }
}

static void a_timed_call_has_ended_though_clfinish_does_not_wait(void **state) {
    save_array("x.npy", NPY_F32, (npy_shape){2, {200, 64}}, (float[200 * 64]){1});
    assert_contains(shell(0, ODD("early_finish") RUN "--repeat 5"), "min_ms");
}

static void the_probes_keep_to_their_kernels_own_limit(void **state) {
    const char *figures = shell(0, "CLATTN_DEVICE=gpu " ODD("small_groups") "bench --peak --json");
    assert_contains(figures, "\"peak_gflops\": ");
    assert_contains(figures, "\"read_gb_per_s\": ");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_command_that_ends_in_an_error_fails_the_run),
        scratch_test(a_timed_call_has_ended_though_clfinish_does_not_wait),
        scratch_test(the_probes_keep_to_their_kernels_own_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
