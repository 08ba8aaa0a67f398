/* An output file is replaced whole or not at all, whatever goes wrong. No device is used. */
#include "cli/fixture.h"

#include "support/outputs.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void write_text(FILE *file, const void *text) {
    fputs(text, file);
}

static bool write_one(const char *path) {
    clattn_error error;
    return outputs_write(&(output){"--out", path, write_text, "new"}, 1, &error);
}

static void assert_no_temporaries(void) {
    assert_string_equal(shell(0, "find . -name '.clattn-*'"), "");
}

static void a_link_is_followed_and_permissions_are_kept(void **state) {
    save_text("file", "old");
    assert_int_equal(chmod("file", 0640) | symlink("file", "link"), 0);
    assert_true(write_one("link"));
    assert_string_equal(load_text("file"), "new");
    assert_contains(shell(0, "test -L link && ls -l file"), "-rw-r-----");
}

static void a_pipe_is_written_to_and_not_replaced(void **state) {
    assert_int_equal(mkfifo("pipe", 0600), 0);
    const int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    assert_true(write_one("pipe"));
    char text[8] = "";
    assert_int_equal(read(reader, text, sizeof text - 1), 3);
    assert_string_equal(text, "new");
    close(reader);
    shell(0, "test -p pipe");
}

static void a_full_disk_leaves_every_earlier_file_whole(void **state) {
    save_text("small", "old");
    save_text("large", "old");
    const output outputs[] = {{"--out", "small", write_text, "new"},
                              {"--lse", "large", write_text, "more than eight bytes"}};
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){8, limit.rlim_max});
    clattn_error error;
    const bool written = outputs_write(outputs, COUNT_OF(outputs), &error);
    setrlimit(RLIMIT_FSIZE, &limit);

    assert_false(written);
    assert_int_equal(exit_status(&error), 1);
    assert_contains(error.message, "--lse large");
    assert_string_equal(load_text("small"), "old");
    assert_string_equal(load_text("large"), "old");
    assert_no_temporaries();
}

static void write_half_and_signal(FILE *file, const void *number) {
    fputs("ha", file);
    fflush(file);
    raise(*(const int *)number);
    fputs("lf", file);
}

/* A child writes two files, and gets the signal inside the second. Returns how it ended. */
static int write_with_signal(int number, void (*disposition)(int)) {
    save_text("first", "old");
    save_text("second", "old");
    const output outputs[] = {{"--dq", "first", write_text, "new"},
                              {"--dk", "second", write_half_and_signal, &number}};
    const pid_t child = fork();
    if (child == 0) {
        clattn_error error;
        signal(number, disposition);
        _exit(!outputs_write(outputs, COUNT_OF(outputs), &error));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

static void a_kill_leaves_every_earlier_file_whole(void **state) {
    const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGKILL};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        const int status = write_with_signal(signals[i], SIG_DFL);
        assert_true(WIFSIGNALED(status) && WTERMSIG(status) == signals[i]);
        assert_string_equal(load_text("first"), "old");
        assert_string_equal(load_text("second"), "old");
        if (signals[i] != SIGKILL)
            assert_no_temporaries();
    }
}

static void signal_and_write(FILE *file, const void *text) {
    raise(SIGTERM);
    fputs(text, file);
}

/* A write that went on could wait for ever, if nothing read the pipe. */
static void a_kill_ends_the_writing_to_a_pipe_at_once(void **state) {
    assert_int_equal(mkfifo("pipe", 0600), 0);
    const int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    const output outputs[] = {{"--out", "file", write_text, "new"},
                              {"--lse", "pipe", signal_and_write, "late"}};
    const pid_t child = fork();
    if (child == 0) {
        clattn_error error;
        _exit(!outputs_write(outputs, COUNT_OF(outputs), &error));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status));
    assert_int_equal(read(reader, &(char){0}, 1), 0);
    close(reader);
    assert_no_temporaries();
}

static void an_ignored_signal_stays_ignored(void **state) {
    assert_int_equal(write_with_signal(SIGHUP, SIG_IGN), 0);
    assert_string_equal(load_text("second"), "half");
}

static void bad_paths_are_refused_before_the_work(void **state) {
    static const char *const refusals[][2] = {
        {"absent/lse", "--lse absent/lse: cannot write"}, {".", "directory"}, {"./out", "the same file"}};
    clattn_error error;
    output outputs[] = {{.flag = "--out", .path = "out"}, {.flag = "--lse"}};
    assert_true(outputs_check(outputs, COUNT_OF(outputs), &error));
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        outputs[1].path = refusals[i][0];
        assert_false(outputs_check(outputs, COUNT_OF(outputs), &error));
        assert_int_equal(exit_status(&error), 2);
        assert_contains(error.message, refusals[i][1]);
    }
    shell(0, "test ! -e out");
    assert_no_temporaries();
}

static void links_to_a_new_file_are_followed(void **state) {
    shell(0, "mkdir folder && ln -s folder/link first && ln -s file folder/link");
    assert_true(write_one("first"));
    assert_string_equal(shell(0, "test -L first && test -L folder/link && cat folder/file"), "new");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_link_is_followed_and_permissions_are_kept),
        scratch_test(a_pipe_is_written_to_and_not_replaced),
        scratch_test(a_full_disk_leaves_every_earlier_file_whole),
        scratch_test(a_kill_leaves_every_earlier_file_whole),
        scratch_test(a_kill_ends_the_writing_to_a_pipe_at_once),
        scratch_test(an_ignored_signal_stays_ignored),
        scratch_test(bad_paths_are_refused_before_the_work),
        scratch_test(links_to_a_new_file_are_followed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
