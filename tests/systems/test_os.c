/* host/os and the files built on it, in the current folder. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/core/text.h"
#include "host/runtime/files.h"

#ifdef _WIN32
#include "host/os/windows.h"
#endif

#define CHECK(condition) check(condition, #condition, __LINE__)

/* No code page has all of these letters. */
#define FOLDER "gr\u00fc\u00df-\u6ce8\u610f-\U0001f600"

enum { THREADS = 4, ROUNDS = 25 };

static void check(bool holds, const char *condition, int line) {
    if (holds)
        return;
    fprintf(stderr, "line %d: %s is false; errno is %s\n", line, condition, strerror(errno));
    exit(1);
}

static bool holds(const char *path, const char *contents, size_t bytes) {
    size_t found = 0;
    char *text = os_read_file(path, bytes, &found);
    const bool same = text && found == bytes && memcmp(text, contents, bytes) == 0 && text[bytes] == 0;
    free(text);
    return same;
}

static void files_keep_their_bytes_and_are_replaced(void) {
    static const char path[] = FOLDER "/a/b/" FOLDER, binary[] = "\n\r\n\x1a\0\xff";
    CHECK(replace_file(path, "old", 3) && replace_file(path, binary, sizeof binary));
    CHECK(holds(path, binary, sizeof binary));
    CHECK(!os_create_file(path, "new", 3) && errno == EEXIST && holds(path, binary, sizeof binary));
    CHECK(!holds(path, binary, 2) && errno == EFBIG);
    CHECK(!holds(FOLDER, "", 0) && errno == EINVAL);
    CHECK(os_may_write(path) && os_may_write(FOLDER) && os_may_write(FOLDER "/absent/file"));
    CHECK(!replace_file(FOLDER "/a/b/" FOLDER "/under/a/file", "", 0));
    os_remove(path);
    CHECK(!holds(path, "", 0) && errno == ENOENT);
}

static void a_path_may_be_longer_than_260_characters(void) {
    char path[600] = FOLDER;
    for (int depth = 0; depth < 8; depth++)
        append_text(path, sizeof path, "/%050d", depth);
    CHECK(replace_file(path, "deep", 4) && holds(path, "deep", 4));
    os_remove(path);
}

static const char counter_file[] = FOLDER "/count";

static struct {
    os_mutex lock;
    int guarded;
    atomic_count unguarded;
} counts;

/* The file is also read outside the lock, so that some replacements meet a reader. */
static void count(void) {
    for (int round = 0; round < ROUNDS; round++) {
        size_t bytes = 0;
        free(os_read_file(counter_file, 1, &bytes));
        const int lock = os_lock_file(FOLDER "/lock");
        char *number = os_read_file(counter_file, 1, &bytes);
        CHECK(lock >= 0 && number && bytes == 1);
        ++*number;
        CHECK(replace_file(counter_file, number, 1));
        os_unlock_file(lock);
        free(number);

        os_mutex_lock(&counts.lock);
        const int before = counts.guarded;
        free(os_read_file(counter_file, 1, &bytes));
        counts.guarded = before + 1;
        os_mutex_unlock(&counts.lock);
        atomic_add(&counts.unguarded, 1);
    }
}

#ifdef _WIN32
static DWORD WINAPI start(void *unused) {
    (void)unused;
    count();
    return 0;
}

static void count_in_threads(void) {
    HANDLE threads[THREADS];
    for (int n = 0; n < THREADS; n++)
        threads[n] = CreateThread(NULL, 0, start, NULL, 0, NULL);
    CHECK(WaitForMultipleObjects(THREADS, threads, TRUE, INFINITE) == WAIT_OBJECT_0);
}

static void set_variable(const char *name, const char *value) {
    wchar_t *wide_name = os_widen(name), *wide_value = os_widen(value);
    CHECK(SetEnvironmentVariableW(wide_name, wide_value));
    free(wide_value);
    free(wide_name);
}
#else
static void *start(void *unused) {
    count();
    return unused;
}

static void count_in_threads(void) {
    pthread_t threads[THREADS];
    for (int n = 0; n < THREADS; n++)
        CHECK(pthread_create(&threads[n], NULL, start, NULL) == 0);
    for (int n = 0; n < THREADS; n++)
        pthread_join(threads[n], NULL);
}

static void set_variable(const char *name, const char *value) {
    CHECK(setenv(name, value, 1) == 0);
}
#endif

static void locks_keep_threads_apart(void) {
    const double before = os_seconds();
    os_mutex_init(&counts.lock);
    CHECK(replace_file(counter_file, "", 1));
    count_in_threads();
    CHECK(holds(counter_file, &(char){THREADS * ROUNDS}, 1));
    CHECK(counts.guarded == THREADS * ROUNDS && atomic_add(&counts.unguarded, 0) == THREADS * ROUNDS);
    os_mutex_destroy(&counts.lock);
    CHECK(os_seconds() > before);
}

static bool cache_folder_is(const char *expected) {
    char *folder = NULL;
    const bool same =
        default_cache_folder(&folder) && (expected ? folder && strcmp(folder, expected) == 0 : !folder);
    free(folder);
    return same;
}

static void the_environment_gives_the_cache_folder(void) {
    set_variable(OS_HOME_VARIABLE, FOLDER);
    set_variable("XDG_CACHE_HOME", "elsewhere");
    CHECK(cache_folder_is("elsewhere/clattn"));
    set_variable("XDG_CACHE_HOME", "");
    CHECK(cache_folder_is(FOLDER "/" OS_CACHE_IN_HOME));
    set_variable(OS_HOME_VARIABLE, "");
    CHECK(cache_folder_is(NULL));
}

static void formats_are_those_of_c99(void) {
    char text[16] = "";
    CHECK(append_text(text, sizeof text, "%zu %g", (size_t)7, 1.5e-9) && strcmp(text, "7 1.5e-09") == 0);
    CHECK(!append_text(text, sizeof text, "%s", "far too long") && strlen(text) == sizeof text - 1);
}

int main(void) {
    files_keep_their_bytes_and_are_replaced();
    a_path_may_be_longer_than_260_characters();
    locks_keep_threads_apart();
    the_environment_gives_the_cache_folder();
    formats_are_those_of_c99();
    puts("The operating system's layer works.");
    return 0;
}
