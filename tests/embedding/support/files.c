#include "embedding/support/files.h"

#include "harness/checks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool stop_at_once(void *user, const clattn_tune_step *step) {
    void (*before_saving)(void) = *(void (**)(void))user;
    if (before_saving)
        before_saving();
    return false;
}

clattn_status tune_briefly(clattn_device *device, const clattn_plan_options *options,
                           void (*before_saving)(void), clattn_error *error) {
    const clattn_tune_options search = {.size = sizeof search,
                                        .batch = 1,
                                        .length = 4,
                                        .progress = stop_at_once,
                                        .progress_user = &before_saving};
    return clattn_tune(device, options, &search, error);
}

path tuning_path(const sandbox *box) {
    return sandbox_path(box, "tuning.txt");
}

void write_text(const char *name, const char *text) {
    file_write(name, text, strlen(text));
}

void remove_file(const char *name) {
    assert_int_equal(remove(name), 0);
}

void assert_file_holds(const char *name, const char *text) {
    file_contents file = file_read(name);
    assert_string_equal(file.bytes, text);
    assert_int_equal(file.size, strlen(text));
    free(file.bytes);
}
