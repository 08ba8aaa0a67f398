#include "cli/fixture.h"

#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

scope test_scope;

static char folder[32];

int enter_scratch_folder(void **state) {
    snprintf(folder, sizeof folder, "scratch-XXXXXX");
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    return remove(path);
}

int leave_scratch_folder(void **state) {
    scope_end(&test_scope);
    return chdir("..") || nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *shell(int status, const char *command) {
    char script[2048];
    snprintf(script, sizeof script, "clattn() { '%s' \"$@\"; }; { %s; } >stdout.txt 2>stderr.txt",
             CLATTN_EXECUTABLE, command);
    const int result = system(script); /* NOLINT(cert-env33-c): the shell is what is wanted */
    if (!WIFEXITED(result) || WEXITSTATUS(result) != status)
        fail_msg("%s\nexited with %d, not %d:\n%s%s", command, WEXITSTATUS(result), status,
                 load_text("stdout.txt"), last_errors());
    return load_text("stdout.txt");
}

const char *last_errors(void) {
    return load_text("stderr.txt");
}

void assert_contains(const char *text, const char *part) {
    if (!strstr(text, part))
        fail_msg("'%s' is missing from:\n%s", part, text);
}

void save_text(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

const char *load_text(const char *path) {
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    clattn_error error;
    char *text = scope_alloc(&test_scope, (size_t)status.st_size + 1, 1, &error);
    FILE *file = fopen(path, "rb");
    assert_true(text && file);
    assert_int_equal(fread(text, 1, (size_t)status.st_size, file), status.st_size);
    fclose(file);
    return text;
}

void save_array(const char *path, npy_type type, npy_shape shape, const void *data) {
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    npy_write(file, &(npy_array){.type = type, .shape = shape, .data = (void *)data});
    assert_int_equal(fclose(file), 0);
}

npy_array load_array(const char *path) {
    npy_array array;
    clattn_error error;
    if (!npy_read("--file", path, &array, &test_scope, &error))
        fail_msg("%s", error.message);
    return array;
}
