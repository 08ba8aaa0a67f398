/* What loading a driver does to a process. Each test runs in a child that has loaded none yet. */
#include "harness/checks.h"
#include "harness/layer.h"
#include "harness/sandbox.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void assert_holds_in_a_child(bool (*holds)(const sandbox *box), const sandbox *box) {
    const pid_t child = fork();
    if (child == 0) {
        const bool held = holds(box);
        if (!held)
            fprintf(stderr, "the last error: %s\n", last_error.message);
        _exit(!held);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static clattn_status open_and_compile(const sandbox *box, void (*in_between)(void)) {
    const clattn_plan_options options = {.size = sizeof options, PLAIN_LAYER, .kernel = "simple"};
    clattn_device *device = NULL;
    clattn_plan *plan = NULL;
    clattn_status status = clattn_device_create(&box->options, &device, &last_error);
    if (status == CLATTN_OK && in_between)
        in_between();
    if (status == CLATTN_OK)
        status = clattn_plan_create(device, &options, &plan, &last_error);
    clattn_plan_release(plan);
    clattn_device_release(device);
    return status;
}

static void handle(int number) {
}

static bool handlers_stay(const sandbox *box) {
    const int numbers[] = {SIGUSR1, SIGUSR2, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
    setenv("POCL_CACHE_DIR", sandbox_path(box, "pocl").text, 1); /* so that LLVM really compiles */
    for (int n = 0; n < COUNT(numbers); n++)
        sigaction(numbers[n], &(struct sigaction){.sa_handler = numbers[n] == SIGHUP ? SIG_IGN : handle},
                  NULL);
    bool kept = open_and_compile(box, NULL) == CLATTN_OK;
    for (int n = 0; n < COUNT(numbers); n++) {
        struct sigaction now;
        sigaction(numbers[n], NULL, &now);
        kept &= now.sa_handler == (numbers[n] == SIGHUP ? SIG_IGN : handle);
    }
    return kept;
}

static void signal_handlers_are_kept(void **state) {
    assert_holds_in_a_child(handlers_stay, *state);
}

static bool names_folder_and_cure(const char *folder) {
    return strstr(last_error.message, folder) && strstr(last_error.message, "POCL_CACHE_DIR") &&
           !strstr(last_error.message, "Install");
}

/* Nobody can make a folder inside a file, not even root. */
static bool home_is_explained(const sandbox *box) {
    const path home = sandbox_path(box, "a-file");
    file_write(home.text, "", 0);
    unsetenv("POCL_CACHE_DIR");
    unsetenv("XDG_CACHE_HOME");
    setenv("HOME", home.text, 1);
    return open_and_compile(box, NULL) != CLATTN_OK && names_folder_and_cure("a-file/.cache/pocl");
}

static void a_home_that_cannot_be_written(void **state) {
    assert_holds_in_a_child(home_is_explained, *state);
}

static path pocl_folder;

static void take_the_folder_away(void) {
    char aside[sizeof pocl_folder.text + 1];
    snprintf(aside, sizeof aside, "%s~", pocl_folder.text);
    rename(pocl_folder.text, aside);
    file_write(pocl_folder.text, "", 0);
}

static bool build_is_explained(const sandbox *box) {
    pocl_folder = sandbox_path(box, "pocl");
    setenv("POCL_CACHE_DIR", pocl_folder.text, 1);
    return open_and_compile(box, take_the_folder_away) == CLATTN_BUILD_FAILED &&
           names_folder_and_cure(pocl_folder.text);
}

static void a_cache_folder_that_fails_at_the_first_build(void **state) {
    assert_holds_in_a_child(build_is_explained, *state);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        sandboxed_test(signal_handlers_are_kept),
        sandboxed_test(a_home_that_cannot_be_written),
        sandboxed_test(a_cache_folder_that_fails_at_the_first_build),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
