/* The search for tile sizes, and its file. Each candidate compiles, so the searches here stop early. */
#include "harness/checks.h"
#include "harness/generate.h"
#include "harness/sabotage.h"
#include "harness/sandbox.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct search {
    int limit;             /* of candidates */
    bool break_the_second; /* make candidate 1 give wrong results */
    int steps, rejections;
    char best[sizeof((clattn_plan_info){0}.tiles)];
    double best_seconds;
} search;

static bool follow(void *user, const clattn_tune_step *step) {
    search *s = user;
    assert_int_equal(step->index, s->steps++);
    assert_true(step->count >= s->limit);
    if (step->rejection) {
        s->rejections++;
        assert_false(step->best);
    } else {
        assert_true(step->seconds > 0 && step->flops > 0);
    }
    if (step->best) {
        assert_true(step->index == 0 || step->seconds <= s->best_seconds);
        snprintf(s->best, sizeof s->best, "%s", step->tiles);
        s->best_seconds = step->seconds;
    }
    sabotage(step->kernel, s->break_the_second && step->index == 0 ? WRONG_RESULT : NULL);
    return s->steps < s->limit;
}

static clattn_status search_for(const sandbox *box, const clattn_plan_options *layer_options, search *s) {
    const clattn_tune_options options = {
        .size = sizeof options, .batch = 1, .length = 128, .progress = follow, .progress_user = s};
    clattn_device *device = NULL;
    assert_ok(clattn_device_create(&box->options, &device, &last_error));
    clattn_status status = clattn_tune(device, layer_options, &options, &last_error);
    clattn_device_release(device);
    return status;
}

static clattn_status run_search(const sandbox *box, search *s) {
    return search_for(box, &plain_options, s);
}

static void tune(const sandbox *box, search *s) {
    assert_ok(run_search(box, s));
    assert_int_equal(s->steps, s->limit);
}

static clattn_plan_info checked_plan(const sandbox *box, clattn_plan_options options) {
    layer l = layer_open(&box->options, options);
    trial t = random_trial(&l, 100, 1);
    trial_check(&t);
    clattn_plan_info info = l.info;
    layer_close(&l);
    return info;
}

static void later_plans_get_the_best_tiles(void **state) {
    const sandbox *box = *state;
    assert_false(checked_plan(box, plain_options).tuned);
    search s = {.limit = 2};
    tune(box, &s);
    clattn_plan_info tuned = checked_plan(box, plain_options);
    assert_true(tuned.tuned);
    assert_string_equal(tuned.tiles, s.best);
    assert_false(checked_plan(box, serving_options).tuned); /* its head size differs */
    assert_string_equal(box->warnings, "");
}

static void a_search_with_dropout_serves_only_plans_with_it(void **state) {
    const sandbox *box = *state;
    clattn_plan_options without = plain_options;
    without.kernel = "simple"; /* which compiles fastest */
    clattn_plan_options with = without;
    with.features = CLATTN_WITH_DROPOUT;
    assert_ok(search_for(box, &with, &(search){.limit = 1}));
    assert_true(checked_plan(box, with).tuned);
    assert_false(checked_plan(box, without).tuned);
}

static void tuned_decoding_still_shares_keys_among_heads(void **state) {
    const sandbox *box = *state;
    clattn_plan_options grouped = serving_options;
    grouped.kernel = "decode";
    clattn_plan_options ungrouped = grouped;
    ungrouped.kv_heads = ungrouped.heads;
    const clattn_plan_info built_in = checked_plan(box, grouped);
    search s = {.limit = 1};
    assert_ok(search_for(box, &ungrouped, &s));
    assert_string_not_equal(s.best, built_in.tiles);
    const clattn_plan_info tuned = checked_plan(box, grouped);
    assert_true(tuned.tuned);
    assert_string_equal(tuned.tiles, built_in.tiles);
}

/* A step must have a pair for each work-item. These sizes give that only to two rows or more. */
static void sizes_found_for_shared_keys_serve_heads_that_share_none(void **state) {
    const sandbox *box = *state;
    clattn_plan_options options = plain_options;
    options.kernel = "decode:gpu";
    const char line[] = "| decode:gpu | f32 f32 f32 16 16 | keys=8 items=16 across=2";
    clattn_device *device = NULL;
    char text[512];
    assert_ok(clattn_device_create(&box->options, &device, &last_error));
    snprintf(text, sizeof text, "clattn tuning 1\n%s %s\n", describe_device(clattn_device_id(device)).name,
             line);
    clattn_device_release(device);
    file_write(sandbox_path(box, "tuning.txt").text, text, strlen(text));

    const clattn_plan_info info = checked_plan(box, options);
    assert_string_equal(box->warnings, "");
    assert_true(info.tuned);
    assert_mentions(info.tiles, "items=16");
}

typedef struct tour {
    int kernels_wanted, kernels;
    char names[3][sizeof((clattn_plan_info){0}.kernel)];
} tour;

static bool note_kernel(void *user, const clattn_tune_step *step) {
    tour *t = user;
    assert_true(step->index == 0 && step->count == 1 && step->best);
    assert_true(t->kernels < t->kernels_wanted);
    snprintf(t->names[t->kernels++], sizeof t->names[0], "%s", step->kernel);
    return t->kernels < t->kernels_wanted;
}

static void each_kernel_is_tuned_in_turn_until_the_caller_stops(void **state) {
    const sandbox *box = *state;
    clattn_plan_options all = plain_options;
    all.features = CLATTN_WITH_DECODE | CLATTN_WITH_BACKWARD;
    for (int wanted = 1; wanted <= 3; wanted++) {
        tour t = {.kernels_wanted = wanted};
        const clattn_tune_options options = {.size = sizeof options,
                                             .batch = 1,
                                             .length = 16,
                                             .candidates = 1,
                                             .progress = note_kernel,
                                             .progress_user = &t};
        clattn_device *device = NULL;
        assert_ok(clattn_device_create(&box->options, &device, &last_error));
        assert_ok(clattn_tune(device, &all, &options, &last_error));
        clattn_device_release(device);

        layer l = layer_open(&box->options, all);
        const clattn_plan_info kernels[] = {l.info, l.decode, l.backward};
        for (int n = 0; n < COUNT(kernels); n++) {
            assert_string_equal(t.names[n], n < wanted ? kernels[n].kernel : "");
            assert_int_equal(kernels[n].tuned, n < wanted);
        }
        layer_close(&l);
    }
}

/* Its problem has V inside K's buffer, which must be described rightly and released once. */
static void a_latent_layer_is_tuned(void **state) {
    const sandbox *box = *state;
    const clattn_plan_options latent = {
        .size = sizeof latent, .heads = 2, .head_dim = 264, .value_dim = 16, .kernel = "simple"};
    search s = {.limit = 1};
    assert_ok(search_for(box, &latent, &s));
    assert_int_equal(s.rejections, 0);
    assert_true(checked_plan(box, latent).tuned);
}

static void a_wrong_candidate_is_rejected(void **state) {
    const sandbox *box = *state;
    clattn_plan_info built_in = checked_plan(box, plain_options);
    search s = {.limit = 2, .break_the_second = true};
    tune(box, &s);
    assert_int_equal(s.rejections, 1);
    clattn_plan_info tuned = checked_plan(box, plain_options);
    assert_string_equal(tuned.tiles, built_in.tiles);
}

static void assert_ignored(sandbox *box, const char *contents) {
    path file = sandbox_path(box, "tuning.txt");
    file_write(file.text, contents, strlen(contents));
    box->warnings[0] = '\0';
    assert_false(checked_plan(box, plain_options).tuned);
    assert_mentions(box->warnings, "tuning.txt");
}

static void a_damaged_file_is_ignored_and_left_to_mend(void **state) {
    sandbox *box = *state;
    tune(box, &(search){.limit = 1});
    path file = sandbox_path(box, "tuning.txt");
    file_contents saved = file_read(file.text);
    char *size = strstr(saved.bytes, "keys=");
    assert_non_null(size);
    size[strlen("keys=")] = '?';
    assert_ignored(box, saved.bytes);
    free(saved.bytes);
    assert_ignored(box, "not a tuning file\n");

    assert_refused(run_search(box, &(search){.limit = 1}), CLATTN_IO_FAILED, "tuning.txt");
}

static void bad_arguments_are_named(void **state) {
    const sandbox *box = *state;
    const clattn_status invalid = CLATTN_INVALID_ARGUMENT;
    const clattn_tune_options bad_batch = {.size = sizeof bad_batch, .batch = -1};
    const clattn_tune_options bad_length = {.size = sizeof bad_length, .length = -1};
    const clattn_tune_options bad_count = {.size = sizeof bad_count, .candidates = -1};
    clattn_device *device = NULL;
    assert_ok(clattn_device_create(&box->options, &device, &last_error));
    assert_refused(clattn_tune(NULL, &plain_options, NULL, &last_error), invalid, "device");
    assert_refused(clattn_tune(device, NULL, NULL, &last_error), invalid, "plan_options");
    assert_refused(clattn_tune(device, &plain_options, &bad_batch, &last_error), invalid, "batch");
    assert_refused(clattn_tune(device, &plain_options, &bad_length, &last_error), invalid, "length");
    assert_refused(clattn_tune(device, &plain_options, &bad_count, &last_error), invalid, "candidates");
    assert_refused(clattn_tune(device, &plain_options, &(clattn_tune_options){0}, &last_error), invalid,
                   "size");
    clattn_device_release(device);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        sandboxed_test(later_plans_get_the_best_tiles),
        sandboxed_test(a_search_with_dropout_serves_only_plans_with_it),
        sandboxed_test(tuned_decoding_still_shares_keys_among_heads),
        sandboxed_test(sizes_found_for_shared_keys_serve_heads_that_share_none),
        sandboxed_test(each_kernel_is_tuned_in_turn_until_the_caller_stops),
        sandboxed_test(a_latent_layer_is_tuned),
        sandboxed_test(a_wrong_candidate_is_rejected),
        sandboxed_test(a_damaged_file_is_ignored_and_left_to_mend),
        sandboxed_test(bad_arguments_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
