/* Device options with an empty cache directory of their own, and a log that is kept. */
#ifndef HARNESS_SANDBOX_H
#define HARNESS_SANDBOX_H

#include <clattn/clattn.h>

enum { PATH_SIZE = 512 };

typedef struct path {
    char text[2 * PATH_SIZE];
} path;

typedef struct sandbox {
    clattn_device_options options;
    char directory[PATH_SIZE];
    char warnings[8192]; /* one a line */
} sandbox;

/* A cmocka test whose state is a new sandbox. */
#define sandboxed_test(test) cmocka_unit_test_setup_teardown(test, set_up_sandbox, tear_down_sandbox)

int set_up_sandbox(void **state);
int tear_down_sandbox(void **state);

path sandbox_path(const sandbox *s, const char *name);

/* Calls `visit`, if not NULL, on every file below the directory. Returns how many there are. */
int sandbox_visit_files(const sandbox *s, void (*visit)(const char *name));

typedef struct file_contents {
    char *bytes; /* followed by a zero; to be freed */
    size_t size;
} file_contents;

file_contents file_read(const char *name);
void file_write(const char *name, const void *bytes, size_t size);

#endif
