/* Compiled kernels are kept on disk, and a damaged entry costs one rebuild. */
#include "harness/checks.h"
#include "harness/generate.h"
#include "harness/sandbox.h"

#include <stdlib.h>

/* Opens a device anew, as another process would, and checks a result. Returns whether the plan was cached. */
static bool works_from_cache(const sandbox *s, clattn_plan_options options) {
    options.kernel = "simple";
    layer l = layer_open(&s->options, options);
    trial t = random_trial(&l, 20, 1);
    trial_check(&t);
    bool cached = l.info.cached;
    layer_close(&l);
    return cached;
}

static void the_second_plan_is_cached(void **state) {
    const sandbox *s = *state;
    assert_false(works_from_cache(s, plain_options));
    assert_true(works_from_cache(s, plain_options));

    clattn_plan_options more_heads = plain_options;
    more_heads.heads *= 3;
    assert_true(works_from_cache(s, more_heads));
    clattn_plan_options narrower = plain_options;
    narrower.head_dim = 8;
    assert_false(works_from_cache(s, narrower));
    assert_true(works_from_cache(s, plain_options));
    assert_string_equal(s->warnings, "");
}

static void empty(const char *name) {
    file_write(name, "", 0);
}

static void cut_in_half(const char *name) {
    file_contents file = file_read(name);
    file_write(name, file.bytes, file.size / 2);
    free(file.bytes);
}

static void flip_a_bit(const char *name) {
    file_contents file = file_read(name);
    file.bytes[file.size / 2] ^= 1;
    file_write(name, file.bytes, file.size);
    free(file.bytes);
}

static void damaged_entries_are_rebuilt(void **state) {
    const sandbox *s = *state;
    void (*const damages[])(const char *) = {empty, cut_in_half, flip_a_bit};
    assert_false(works_from_cache(s, plain_options));
    for (int n = 0; n < COUNT(damages); n++) {
        assert_int_not_equal(sandbox_visit_files(s, damages[n]), 0);
        assert_false(works_from_cache(s, plain_options));
        assert_true(works_from_cache(s, plain_options));
    }
}

static void an_unusable_directory_costs_a_warning(void **state) {
    sandbox *s = *state;
    path blocker = sandbox_path(s, "a-file");
    empty(blocker.text);
    s->options.cache_dir = blocker.text;
    assert_false(works_from_cache(s, plain_options));
    assert_mentions(s->warnings, "a-file");
}

static void the_default_directory_is_under_xdg_cache_home(void **state) {
    sandbox *s = *state;
    assert_int_equal(setenv("XDG_CACHE_HOME", s->directory, 1), 0);
    s->options.cache_dir = "";
    assert_false(works_from_cache(s, plain_options));
    assert_int_equal(sandbox_visit_files(s, NULL), 0);

    s->options.cache_dir = NULL;
    assert_false(works_from_cache(s, plain_options));
    path documented = sandbox_path(s, "clattn");
    s->options.cache_dir = documented.text;
    assert_true(works_from_cache(s, plain_options));
}

static bool is_said_to_be_cached(const sandbox *s) {
    clattn_device *device = NULL;
    clattn_plan_info info = {.size = sizeof info};
    clattn_plan_options options = plain_options;
    options.kernel = "simple";
    assert_ok(clattn_device_create(&s->options, &device, &last_error));
    assert_ok(clattn_plan_query(device, &options, CLATTN_FORWARD_KERNEL, &info, &last_error));
    clattn_device_release(device);
    return info.cached;
}

/* As users run it. A folder that is named still gets the binary, which it needs to be shipped. */
static void pocl_keeps_its_own_binaries(void **state) {
    sandbox *s = *state;
    assert_int_equal(setenv("XDG_CACHE_HOME", s->directory, 1), 0);
    assert_int_equal(setenv("POCL_WORK_GROUP_SPECIALIZATION", "1", 1), 0);
    s->options.selector = "pocl";
    s->options.cache_dir = NULL;
    assert_false(works_from_cache(s, plain_options));
    assert_true(works_from_cache(s, plain_options));
    path same = sandbox_path(s, "clattn");
    assert_true(is_said_to_be_cached(s));
    s->options.cache_dir = same.text;
    assert_false(is_said_to_be_cached(s));
    assert_false(works_from_cache(s, plain_options));
    assert_true(works_from_cache(s, plain_options));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        sandboxed_test(the_second_plan_is_cached),
        sandboxed_test(damaged_entries_are_rebuilt),
        sandboxed_test(an_unusable_directory_costs_a_warning),
        sandboxed_test(the_default_directory_is_under_xdg_cache_home),
        sandboxed_test(pocl_keeps_its_own_binaries),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
