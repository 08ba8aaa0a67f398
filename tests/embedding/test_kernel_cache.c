/* The folder of compiled kernels, when others use it too: other processes, users, programs and releases.
 * api/test_binary_cache.c has damaged entries. */
#define _DEFAULT_SOURCE /* syscall */

#include "embedding/support/files.h"
#include "embedding/support/process.h"
#include "harness/checks.h"
#include "harness/generate.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char *this_program;

static clattn_plan_options simple_options(void) {
    clattn_plan_options options = plain_options;
    options.kernel = "simple";
    return options;
}

/* Opens a device anew and checks a result. */
static clattn_plan_info checked_plan(const clattn_device_options *options) {
    layer l = layer_open(options, simple_options());
    trial t = random_trial(&l, 20, 1);
    trial_check(&t);
    const clattn_plan_info info = l.info;
    layer_close(&l);
    return info;
}

static path entry;

static void note_entry(const char *name) {
    snprintf(entry.text, sizeof entry.text, "%s", name);
}

static void fill(const sandbox *box) {
    assert_false(checked_plan(&box->options).cached);
    assert_int_equal(sandbox_visit_files(box, note_entry), 1);
}

static void assert_rebuilds(sandbox *box, const char *warning) {
    *box->warnings = 0;
    assert_false(checked_plan(&box->options).cached);
    assert_mentions(box->warnings, warning);
}

static void assert_is_mended(sandbox *box, const char *warning) {
    assert_rebuilds(box, warning);
    assert_true(checked_plan(&box->options).cached);
}

static void foreign_files_cost_one_rebuild(void **state) {
    sandbox *box = *state;
    layer other = layer_open(&box->options, plain_options);
    layer_close(&other);
    assert_int_equal(sandbox_visit_files(box, note_entry), 1);
    file_contents other_kernel = file_read(entry.text);
    assert_int_equal(remove(entry.text), 0);

    fill(box);
    file_write(entry.text, other_kernel.bytes, other_kernel.size);
    free(other_kernel.bytes);
    assert_is_mended(box, "damaged");

    assert_int_equal(truncate(entry.text, (256 << 20) + 1), 0);
    assert_is_mended(box, "too large");

    assert_int_equal(remove(entry.text), 0);
    assert_int_equal(mkfifo(entry.text, 0666), 0);
    assert_is_mended(box, "ignoring");

    assert_int_equal(remove(entry.text), 0);
    assert_int_equal(mkdir(entry.text, 0777), 0);
    assert_rebuilds(box, "cannot keep");
    assert_int_equal(sandbox_visit_files(box, NULL), 0);
}

static void a_newer_format_is_neither_read_nor_replaced(void **state) {
    sandbox *box = *state;
    fill(box);
    file_contents newer = file_read(entry.text);
    assert_memory_equal(newer.bytes, "clattnb1", 8);
    newer.bytes[7] = '2';
    file_write(entry.text, newer.bytes, newer.size);
    assert_rebuilds(box, "newer");

    file_contents after = file_read(entry.text);
    assert_int_equal(after.size, newer.size);
    assert_memory_equal(after.bytes, newer.bytes, newer.size);
    free(after.bytes);
    free(newer.bytes);
}

static void the_umask_says_who_may_read(void **state) {
    const mode_t before = umask(027);
    fill(*state);
    umask(before);
    struct stat status;
    assert_int_equal(stat(entry.text, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0640);
}

/* Root ignores permissions, unless it sets that power aside. */
static void obey_permissions(bool obey) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct powers[_LINUX_CAPABILITY_U32S_3] = {0};
    assert_int_equal(syscall(SYS_capget, &header, powers), 0);
    powers[0].effective = powers[0].permitted & ~(obey ? CAP_TO_MASK(CAP_DAC_OVERRIDE) : 0);
    assert_int_equal(syscall(SYS_capset, &header, powers), 0);
}

static clattn_status tune(const sandbox *box) {
    const clattn_plan_options options = simple_options();
    clattn_device *device = NULL;
    assert_ok(clattn_device_create(&box->options, &device, &last_error));
    const clattn_status status = tune_briefly(device, &options, NULL, &last_error);
    clattn_device_release(device);
    return status;
}

static void set_folders(const sandbox *box, mode_t mode) {
    assert_int_equal(chmod(box->directory, mode), 0);
    assert_int_equal(chmod(sandbox_path(box, "kernels").text, mode), 0);
}

static void what_is_read_only_is_used_and_left_alone(void **state) {
    sandbox *box = *state;
    fill(box);
    assert_ok(tune(box));
    obey_permissions(true);
    set_folders(box, 0555);
    const clattn_plan_info info = checked_plan(&box->options);
    assert_true(info.cached && info.tuned);
    assert_string_equal(box->warnings, "");
    assert_refused(tune(box), CLATTN_IO_FAILED, "Permission denied");

    write_text(entry.text, "damaged");
    assert_rebuilds(box, "Permission denied");

    set_folders(box, 0755);
    assert_int_equal(chmod(tuning_path(box).text, 0444), 0);
    assert_refused(tune(box), CLATTN_IO_FAILED, "Permission denied");
    obey_permissions(false);
}

static void fail_on_warning(void *user, clattn_log_level level, const char *message) {
    if (level == CLATTN_LOG_WARNING)
        fail_with("%s", message);
}

/* Starts when its standard input ends. */
static int act_as_one_of_many(const char *folder) {
    const clattn_device_options options = {
        .size = sizeof options, .cache_dir = folder, .log = fail_on_warning};
    assert_int_equal(getchar(), EOF);
    checked_plan(&options);
    assert_true(checked_plan(&options).cached);
    return 0;
}

static void several_processes_fill_one_cache_at_once(void **state) {
    const sandbox *box = *state;
    const path folder = sandbox_path(box, "not/there/yet");
    int gate[2];
    assert_int_equal(pipe(gate), 0);
    assert_int_equal(fcntl(gate[1], F_SETFD, FD_CLOEXEC), 0);
    pid_t children[6];
    for (int n = 0; n < COUNT(children); n++)
        children[n] = start_process((const char *[]){this_program, folder.text, NULL}, gate[0]);
    close(gate[0]);
    close(gate[1]);
    int failures = 0;
    for (int n = 0; n < COUNT(children); n++)
        failures += finish_process(children[n]) != 0;
    assert_int_equal(failures, 0);
    assert_int_equal(sandbox_visit_files(box, NULL), 1);
}

int main(int argc, char **argv) {
    this_program = argv[0];
    if (argc > 1)
        return act_as_one_of_many(argv[1]);
    const struct CMUnitTest tests[] = {
        sandboxed_test(foreign_files_cost_one_rebuild),
        sandboxed_test(a_newer_format_is_neither_read_nor_replaced),
        sandboxed_test(the_umask_says_who_may_read),
        sandboxed_test(what_is_read_only_is_used_and_left_alone),
        sandboxed_test(several_processes_fill_one_cache_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
