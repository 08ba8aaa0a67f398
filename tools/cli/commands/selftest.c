#include "commands/command.h"
#include "device/engine.h"
#include "device/report.h"
#include "problem/test_cases.h"
#include "support/console.h"
#include "support/outputs.h"
#include "system/system.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

typedef struct selftest_options {
    common_flags common;
    engine_flags engine;
    bool quick, list;
    const char *only, *report;
} selftest_options;

static const flag own_flag_table[] = {
    {"--quick", NULL, "one head size for each type, and one for training",
     SWITCH_AT(selftest_options, quick)},
    {"--only", "TEXT", "the tests whose name, /LAYER/CASE, contains this", TEXT_AT(selftest_options, only)},
    {"--list", NULL, "print each kernel and layer that would be tried", SWITCH_AT(selftest_options, list)},
    {"--report", "FILE", "save the report, with any warnings, for a bug ticket",
     TEXT_AT(selftest_options, report)},
    {0},
};

static const flag_section sections[] = {
    {own_flag_table, 0, "Tests"},
    ENGINE_SECTIONS(offsetof(selftest_options, engine)),
    {backward_tiles_flag_table, offsetof(selftest_options, engine), NULL},
    COMMON_SECTION,
    {0},
};

typedef struct selftest {
    const selftest_options *options;
    engine on; /* its flags name the kernel under test */
    FILE *report;
    size_t passed, failed, skipped, total;
} selftest;

/* One kernel on one layer. */
typedef struct trial {
    const test_layer *layer;
    size_t selected;
    described_plan plan;
    size_t passed;
    double worst;
} trial;

PRINTF_LIKE(2) static void say(const selftest *state, const char *format, ...) {
    progress_hide();
    FILE *const files[] = {stdout, state->report};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        va_list values;
        va_start(values, format);
        vfprintf(files[i], format, values);
        va_end(values);
    }
}

static void say_heading(const selftest *state) {
    FILE *const files[] = {stdout, state->report};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        fprintf(files[i], "clattn %s on ", clattn_version());
        system_print_name(files[i]);
        fprintf(files[i], "\n%s\n", state->on.info.name);
        device_print_details(&state->on.info, files[i]);
    }
    say(state, "\n");
}

/* `test` is NULL if the plan itself failed. */
static void say_failure(const selftest *state, const trial *tried, const test_case *test, const char *why) {
    const engine_flags *flags = &state->on.flags;
    const char *name = test ? test->name : "", *tiles = test ? tried->plan.forward.tiles : flags->tiles;
    const char *backward_tiles = test ? tried->plan.backward.tiles : flags->backward_tiles;
    say(state, "FAIL  %s %s/%s: %s\n", flags->kernel, tried->layer->name, name, why);
    say(state, "      problem: %s %s\n", tried->layer->flags, test ? test->flags : "");
    say(state, "      repeat:  clattn selftest --kernel %s --only %s/%s", flags->kernel, tried->layer->name,
        name);
    if (tiles && tiles[0])
        say(state, " --tiles '%s'", tiles);
    if (backward_tiles && backward_tiles[0])
        say(state, " --backward-tiles '%s'", backward_tiles);
    if (flags->device)
        say(state, " --device '%s'", flags->device);
    say(state, "\n");
}

static bool is_selected(const selftest_options *options, const test_layer *layer, const test_case *test) {
    char name[64];
    snprintf(name, sizeof name, "/%s/%s", layer->name, test->name);
    return test_case_applies(layer, test) && (layer->quick || !options->quick) &&
           (!options->only || strstr(name, options->only));
}

static size_t count_selected(const selftest_options *options, const test_layer *layer) {
    size_t count = 0;
    for (const test_case *test = test_cases; test->name; test++)
        count += is_selected(options, layer, test);
    return count;
}

/* The kernel under test at this index, or NULL. Emulated matrix units are slow, and run only by name. */
static const char *kernel_under_test(const selftest *state, size_t index) {
    if (state->options->engine.kernel)
        return index == 0 ? state->options->engine.kernel : NULL;
    const char *name;
    for (size_t i = 0; (name = clattn_kernel_name(i)); i++) {
        const char *unit = strstr(name, "mma:");
        const bool emulated = unit && strcmp(unit + strlen("mma:"), state->on.info.matrix_unit) != 0;
        if (!emulated && index-- == 0)
            break;
    }
    return name;
}

static void show_progress(const selftest *state, const trial *tried, const char *step) {
    progress_show(state->passed + state->failed + state->skipped, state->total, "%s %s: %s",
                  state->on.flags.kernel, tried->layer->name, step);
}

static bool compute_and_check(clattn_plan *plan, const problem *work, double *worst, clattn_error *error) {
    double forward, backward = 0;
    if (!compute_on_host(plan, work, error) || !ok(clattn_check_result(plan, &work->args, &forward, error)) ||
        (problem_has(work, TENSOR_DOUT) &&
         !ok(clattn_check_gradients(plan, &work->args, &work->gradients, &backward, error))))
        return false;
    *worst = fmax(forward, backward);
    return true;
}

static void run_case(selftest *state, trial *tried, const test_case *test) {
    show_progress(state, tried, test->name);
    scope tensors = {0};
    problem work;
    double worst;
    clattn_error error;
    if (test_case_build(tried->layer, test, tried->plan.handle, &work, &tensors, &error) &&
        compute_and_check(tried->plan.handle, &work, &worst, &error)) {
        state->passed++;
        tried->passed++;
        tried->worst = fmax(tried->worst, worst);
    } else if (error.status == CLATTN_UNSUPPORTED) {
        state->skipped++;
        say(state, "skip  %s %s/%s: %s\n", state->on.flags.kernel, tried->layer->name, test->name,
            error.message);
    } else {
        state->failed++;
        say_failure(state, tried, test, error.message);
    }
    scope_end(&tensors);
}

/* Fails only if the flags are at fault; a kernel's faults are counted. */
static bool run_layer(selftest *state, trial *tried, scope *owner, clattn_error *error) {
    show_progress(state, tried, "compiling");
    clattn_plan_options layer;
    if (!test_layer_describe(tried->layer, &layer, owner, error))
        return false;
    if (!engine_plan(&state->on, &layer, &tried->plan, owner, error)) {
        if (error->status == CLATTN_INVALID_ARGUMENT)
            return false;
        if (error->status == CLATTN_UNSUPPORTED) {
            state->skipped += tried->selected;
            say(state, "skip  %-10s %-15s  %s\n", state->on.flags.kernel, tried->layer->name, error->message);
        } else {
            state->failed += tried->selected;
            say_failure(state, tried, NULL, error->message);
        }
        return true;
    }

    const size_t failed_before = state->failed;
    for (const test_case *test = test_cases; test->name; test++)
        if (is_selected(state->options, tried->layer, test))
            run_case(state, tried, test);
    const clattn_plan_info *info = &tried->plan.forward, *backward = &tried->plan.backward;
    const char *verdict = tried->passed > 0 ? "ok" : "skip";
    say(state, "%-4s  %-10s %-15s  %2zu of %2zu, errors up to %2.0f%% of the limit  [%s]%s%s",
        state->failed > failed_before ? "FAIL" : verdict, info->kernel, tried->layer->name, tried->passed,
        tried->selected, 100 * tried->worst, info->tiles, info->tuned ? " tuned" : "",
        info->emulated ? " emulated" : "");
    if (backward->kernel[0])
        say(state, ", %s [%s]", backward->kernel, backward->tiles);
    say(state, "\n");
    return true;
}

static void list_trials(const selftest *state) {
    for (const test_layer *layer = test_layers; layer->name; layer++)
        for (size_t i = 0; count_selected(state->options, layer) > 0 && kernel_under_test(state, i); i++)
            printf("%s %s\n", kernel_under_test(state, i), layer->name);
}

static bool run_all(selftest *state, scope *owner, clattn_error *error) {
    size_t per_kernel = 0;
    for (const test_layer *layer = test_layers; layer->name; layer++)
        per_kernel += count_selected(state->options, layer);
    if (per_kernel == 0)
        return refuse(error, "--only: no %stest's name contains '%s'; names look like %s/%s",
                      state->options->quick ? "quick " : "", state->options->only, test_layers[0].name,
                      test_cases[0].name);
    if (!engine_open(&state->options->engine, &state->on, owner, error))
        return false;
    if (state->options->list) {
        list_trials(state);
        return true;
    }
    for (size_t i = 0; kernel_under_test(state, i); i++)
        state->total += per_kernel;

    say_heading(state);
    for (size_t i = 0; (state->on.flags.kernel = kernel_under_test(state, i)); i++)
        for (const test_layer *layer = test_layers; layer->name; layer++) {
            trial tried = {.layer = layer, .selected = count_selected(state->options, layer)};
            scope local = {0};
            const bool done = tried.selected == 0 || run_layer(state, &tried, &local, error);
            scope_end(&local);
            if (!done)
                return false;
        }
    say(state, "\n%zu passed, %zu failed, %zu skipped\n", state->passed, state->failed, state->skipped);
    return true;
}

static void write_text(FILE *file, const void *text) {
    fputs(*(char *const *)text, file);
}

static bool run(const void *untyped, scope *owner, clattn_error *error) {
    const selftest_options *options = untyped;
    char *text = NULL;
    const output report = {"--report", options->report, write_text, &text};
    if ((options->engine.tiles || options->engine.backward_tiles) && !options->engine.kernel)
        return refuse(error, "%s needs --kernel, since each kernel has its own sizes",
                      options->engine.tiles ? "--tiles" : "--backward-tiles");
    if (!output_check_name(&report, TEXT_FORMAT, error) || !outputs_check(&report, 1, error))
        return false;
    text_stream stream;
    if (!text_stream_open(&stream))
        return fail(error, CLATTN_IO_FAILED, "cannot start the report: %s", strerror(errno));
    selftest state = {.options = options, .report = stream.file};

    console_copy_warnings(state.report);
    bool done = run_all(&state, owner, error);
    console_copy_warnings(NULL);
    text = text_stream_close(&stream);
    if (!text)
        done = fail(error, CLATTN_OUT_OF_MEMORY, "out of memory");
    done = done && outputs_write(&report, 1, error);
    free(text);

    if (done && state.failed > 0)
        return fail(error, CLATTN_WRONG_RESULT, "some tests failed; %s",
                    options->report ? "please attach the report to a bug ticket"
                                    : "--report FILE saves a report for a bug ticket");
    return done &&
           (options->list || state.passed > 0 || fail(error, CLATTN_UNSUPPORTED, "every test was skipped"));
}

const command selftest_command = {
    .name = "selftest",
    .summary = "Check every kernel on this device against float64",
    .details =
        "Each kernel runs over masks, score terms, caches, training, types and head sizes, with NaN in\n"
        "unseen keys. The first run compiles for minutes. Emulated matrix units and clblast run only by\n"
        "--kernel.",
    .examples = "  clattn selftest --quick\n"
                "  clattn selftest --report report.txt\n"
                "  clattn selftest --kernel tiled --only f16-128/window\n",
    .sections = sections,
    .options_size = sizeof(selftest_options),
    .run = run,
};
