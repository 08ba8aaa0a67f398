#include "harness/sandbox.h"

#include "harness/checks.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OPEN_DIRECTORIES = 8 };

static void keep_warning(void *user, clattn_log_level level, const char *message) {
    sandbox *s = user;
    size_t used = strlen(s->warnings);
    if (level == CLATTN_LOG_WARNING)
        snprintf(s->warnings + used, sizeof s->warnings - used, "%s\n", message);
}

int set_up_sandbox(void **state) {
    static sandbox s;
    s = (sandbox){
        .options = {.size = sizeof s.options, .cache_dir = s.directory, .log = keep_warning, .log_user = &s}};
    char name[] = "sandbox-XXXXXX";
    char parent[PATH_SIZE - sizeof name];
    assert_non_null(getcwd(parent, sizeof parent));
    assert_non_null(mkdtemp(name));
    snprintf(s.directory, sizeof s.directory, "%s/%s", parent, name);
    *state = &s;
    return 0;
}

static int remove_entry(const char *name, const struct stat *status, int kind, struct FTW *place) {
    return remove(name);
}

int tear_down_sandbox(void **state) {
    const sandbox *s = *state;
    return nftw(s->directory, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
}

path sandbox_path(const sandbox *s, const char *name) {
    path joined;
    snprintf(joined.text, sizeof joined.text, "%s/%s", s->directory, name);
    return joined;
}

/* nftw passes nothing of its caller's to the callback. */
static struct {
    void (*visit)(const char *name);
    int count;
} walk;

static int visit_entry(const char *name, const struct stat *status, int kind, struct FTW *place) {
    walk.count += kind == FTW_F;
    if (kind == FTW_F && walk.visit)
        walk.visit(name);
    return 0;
}

int sandbox_visit_files(const sandbox *s, void (*visit)(const char *name)) {
    walk.visit = visit;
    walk.count = 0;
    assert_int_equal(nftw(s->directory, visit_entry, OPEN_DIRECTORIES, FTW_PHYS), 0);
    return walk.count;
}

file_contents file_read(const char *name) {
    struct stat status;
    FILE *file = fopen(name, "rb");
    if (!file || stat(name, &status))
        fail_with("cannot read %s", name);
    file_contents contents = {calloc(status.st_size + 1, 1), status.st_size};
    assert_int_equal(fread(contents.bytes, 1, contents.size, file), contents.size);
    assert_int_equal(fclose(file), 0);
    return contents;
}

void file_write(const char *name, const void *bytes, size_t size) {
    FILE *file = fopen(name, "wb");
    if (!file)
        fail_with("cannot write %s", name);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}
