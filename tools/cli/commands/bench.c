#include "commands/command.h"
#include "device/peak.h"
#include "device/report.h"
#include "device/timing.h"
#include "problem/workload.h"
#include "support/console.h"
#include "support/format.h"

#include <inttypes.h>
#include <string.h>

typedef struct bench_options {
    common_flags common;
    workload single;
    engine_flags engine;
    optional_int repeat;
    bool peak, json;
} bench_options;

static const flag own_flag_table[] = {
    {"--repeat", "N", "timed calls per problem; default at least 5 and half a second",
     INT_AT(bench_options, repeat, 1, MAX_TIMED_CALLS)},
    {"--peak", NULL, "measure only the device's peak", SWITCH_AT(bench_options, peak)},
    {"--json", NULL, "print JSON in place of the table", SWITCH_AT(bench_options, json)},
    {0},
};

static const flag_section sections[] = {
    {own_flag_table, 0, "Measurement"},
    WORKLOAD_SECTIONS(offsetof(bench_options, single)),
    ENGINE_SECTIONS(offsetof(bench_options, engine)),
    COMMON_SECTION,
    {0},
};

static const char *const cpu_suite[] = {
    "--tokens 2048 --dim 64 --causal",
    "--tokens 2048",
    "--tokens 2048 --causal",
    "--tokens 2048 --dtype f16 --causal",
    "--tokens 2048 --dtype bf16 --causal",
    "--tokens 4096 --prefix 1024",
    "--tokens 4096 --window 512",
    "--tokens 40960 --window 512",
};

static const char *const gpu_suite[] = {
    "--heads 16 --batch 4 --tokens 4096 --dtype f16 --causal",
    "--heads 16 --batch 2 --tokens 8192 --dtype f16 --causal",
    "--heads 16 --tokens 16384 --dtype f16 --causal",
    "--heads 16 --tokens 16384 --dtype f16 --window 1024",
    "--heads 16 --tokens 8192 --dtype f16 --prefix 2048",
    "--heads 16 --tokens 8192 --dtype f16",
    "--heads 32 --tokens 8192 --dtype f16 --dim 64 --causal",
    "--heads 16 --tokens 8192 --dtype bf16 --causal",
    "--heads 16 --tokens 4096 --causal",
};

typedef struct bench {
    const bench_options *options;
    engine on;
    double peak_flops;
    const char *const *problems; /* lines of flags */
    size_t count;
    int label_width;
} bench;

typedef struct measurement {
    clattn_plan_info plan;
    timing times;
    double flops; /* per second, in the fastest call */
} measurement;

static bool measure(const bench *state, size_t index, measurement *result, scope *owner,
                    clattn_error *error) {
    const optional_int repeat = state->options->repeat;
    const timing_goal goal = {int_or(repeat, 5), repeat.given ? 0 : 0.5};
    char label[128];
    snprintf(label, sizeof label, "%zu/%zu %s", index + 1, state->count, state->problems[index]);
    progress_show(0, 1, "%s", label);

    workload flags = {0};
    problem work;
    described_plan plan;
    double flops_per_call;
    if (!flags_parse_line(workload_sections, state->problems[index], &flags, owner, error) ||
        !workload_describe(&flags, &work, owner, error) || !check_fits(&state->on, &work, error) ||
        !problem_flops(&work, &flops_per_call, error) ||
        !engine_plan(&state->on, &work.layer, &plan, owner, error) ||
        !workload_fill(&flags, &work, owner, error) ||
        !time_problem(&state->on, plan.handle, &work, goal, label, &result->times, error))
        return false;
    result->plan = plan.info;
    result->flops = flops_per_call / result->times.min_seconds;
    return true;
}

static void print_heading(const bench *state) {
    if (state->options->json) {
        printf("{\"device\": {");
        device_print_json_members(&state->on.info, stdout);
        printf("},\n \"peak_gflops\": %.1f,\n \"results\": [", state->peak_flops / 1e9);
        return;
    }
    printf("%s: %.0f GFLOP/s at its peak of f32 multiply-adds\n", state->on.info.name,
           state->peak_flops / 1e9);
    if (state->count > 0)
        printf("\n%-*s  %-10s %9s %9s %8s %5s %10s\n", state->label_width, "problem", "kernel", "min ms",
               "median ms", "GFLOP/s", "peak", "memory");
}

static void print_table_row(const bench *state, size_t index, const measurement *row) {
    printf("%-*s  %-10s %9.3f %9.3f %8.1f %4.0f%% %10s\n", state->label_width, state->problems[index],
           row->plan.kernel, 1e3 * row->times.min_seconds, 1e3 * row->times.median_seconds, row->flops / 1e9,
           100 * row->flops / state->peak_flops, format_bytes((double)row->times.device_bytes).text);
}

static void print_json_row(const bench *state, size_t index, const measurement *row) {
    printf("{\"problem\": %s, \"kernel\": %s, \"tiles\": %s, ", format_json(state->problems[index]).text,
           format_json(row->plan.kernel).text, format_json(row->plan.tiles).text);
    printf("\"calls\": %d, \"min_ms\": %.4f, \"median_ms\": %.4f, ", row->times.calls,
           1e3 * row->times.min_seconds, 1e3 * row->times.median_seconds);
    printf("\"gflops\": %.3f, \"peak_share\": %.4f, \"device_bytes\": %" PRIu64 "}", row->flops / 1e9,
           row->flops / state->peak_flops, row->times.device_bytes);
}

/* JSON waits for all the results, so that a failure leaves no half document. */
static void print_json(const bench *state, const measurement *results) {
    print_heading(state);
    for (size_t i = 0; i < state->count; i++) {
        printf("%s\n  ", i ? "," : "");
        print_json_row(state, i, &results[i]);
    }
    printf("]}\n");
}

static bool measure_all(const bench *state, scope *owner, clattn_error *error) {
    measurement *results = scope_alloc(owner, state->count, sizeof *results, error);
    if (!results)
        return false;
    if (!state->options->json)
        print_heading(state);
    for (size_t i = 0; i < state->count; i++) {
        scope tensors = {0};
        const bool measured = measure(state, i, &results[i], &tensors, error);
        scope_end(&tensors);
        if (!measured)
            return state->count > 1 ? blame(error, "%s", state->problems[i]) : false;
        if (!state->options->json)
            print_table_row(state, i, &results[i]);
    }
    if (state->options->json)
        print_json(state, results);
    return true;
}

static void use_problems(bench *state, const char *const *problems, size_t count) {
    state->problems = problems;
    state->count = count;
    state->label_width = (int)strlen("problem");
    for (size_t i = 0; i < count; i++)
        if ((int)strlen(problems[i]) > state->label_width)
            state->label_width = (int)strlen(problems[i]);
}

static bool run(const void *untyped, scope *owner, clattn_error *error) {
    const bench_options *options = untyped;
    const char *single = flags_spell(workload_sections, &options->single, owner, error);
    bench state = {.options = options};
    if (!single || !engine_open(&options->engine, &state.on, owner, error) ||
        !measure_peak(&state.on, &state.peak_flops, error))
        return false;

    if (options->peak)
        use_problems(&state, NULL, 0);
    else if (single[0])
        use_problems(&state, &single, 1);
    else if (engine_is_gpu(&state.on))
        use_problems(&state, gpu_suite, COUNT_OF(gpu_suite));
    else
        use_problems(&state, cpu_suite, COUNT_OF(cpu_suite));
    return measure_all(&state, owner, error);
}

const command bench_command = {
    .name = "bench",
    .summary = "Time a suite of problems, or one of your own",
    .details =
        "Any Problem or Mask flag asks for one problem, by default f32 with 2048 tokens and 8 heads of\n"
        "size 128. GFLOP/s count the visible pairs only. The peak is measured, and is that of f32\n"
        "multiply-adds: matrix units can pass it.",
    .examples = "  clattn bench\n"
                "  clattn bench --tokens 8192 --window 1024 --dtype f16\n"
                "  clattn bench --queries 1 --keys 16384 --heads 32 --kv-heads 8 --json\n"
                "  clattn bench --causal --kernel tiled\n",
    .sections = sections,
    .options_size = sizeof(bench_options),
    .run = run,
};
