#include "commands/bench_report.h"
#include "commands/command.h"
#include "device/bandwidth.h"
#include "device/peak.h"
#include "problem/sequences.h"
#include "problem/suites.h"
#include "problem/visible.h"
#include "problem/workload.h"
#include "support/console.h"

#include <math.h>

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
    {"--peak", NULL, "measure only the device's peak and read bandwidth", SWITCH_AT(bench_options, peak)},
    {"--json", NULL, "print JSON in place of the table", SWITCH_AT(bench_options, json)},
    {0},
};

static const flag_section sections[] = {
    {own_flag_table, 0, "Measurement"},
    WORKLOAD_SECTIONS(offsetof(bench_options, single)),
    ENGINE_SECTIONS(offsetof(bench_options, engine)),
    {backward_tiles_flag_table, offsetof(bench_options, engine), NULL},
    COMMON_SECTION,
    {0},
};

typedef struct bench {
    const bench_options *options;
    engine on;
    yardsticks best;
    const char *const *problems; /* lines of flags, and then NULL */
    size_t count;
    bool is_suite;
} bench;

static bool is_decoding(const problem *work) {
    return sequences_most_queries(&work->args) <= clattn_max_decode_queries() &&
           !problem_has(work, TENSOR_DOUT);
}

/* The outline is held against the device too, since completing it may take much time and memory. */
static bool describe(const bench *state, const workload *flags, problem *work, scope *owner,
                     clattn_error *error) {
    return workload_outline(flags, work, owner, error) && check_fits(&state->on, work, error) &&
           workload_complete(flags, work, owner, error) && check_fits(&state->on, work, error);
}

/* What one call has to do. The host cannot tell that for an expression of the user's. */
static bool count_work(const workload *flags, const problem *work, double *flops, double *key_bytes,
                       scope *owner, clattn_error *error) {
    const problem counted = documents_as_chunks(&flags->documents, work);
    *flops = *key_bytes = NAN;
    return counted.layer.mask_fn ||
           (visible_flops(&counted, flops, error) &&
            (!is_decoding(work) || visible_key_bytes(&counted, key_bytes, owner, error)));
}

/* The timed calls have their lengths on the device, where the library cannot see that a key is lost. */
static bool check_ring(clattn_plan *plan, const problem *work, clattn_error *error) {
    return !work->args.ring_slots || ok(clattn_forward_host(plan, &work->args, error));
}

static bool measure(const bench *state, size_t index, measurement *result, scope *owner,
                    clattn_error *error) {
    const optional_int repeat = state->options->repeat;
    const timing_goal goal = {int_or(repeat, 5), repeat.given ? 0 : 0.5};
    char label[128];
    snprintf(label, sizeof label, "%zu/%zu %s", index + 1, state->count, state->problems[index]);
    progress_show(0, 1, "%s", label);

    workload flags = state->options->single;
    problem work;
    described_plan *plan = &result->plan;
    if ((state->is_suite &&
         !flags_parse_line(workload_sections, state->problems[index], &flags, owner, error)) ||
        !describe(state, &flags, &work, owner, error) ||
        !count_work(&flags, &work, &result->flops, &result->key_bytes, owner, error) ||
        !engine_plan_problem(&state->on, &work, plan, owner, error) ||
        !workload_fill(&flags, &work, owner, error) || !check_ring(plan->handle, &work, error) ||
        !time_problem(&state->on, plan->handle, &work, goal, label, &result->times, error))
        return false;
    result->problem = state->problems[index];
    result->kernel = kernels_at_work(plan, &work);
    result->flops /= result->times.min_seconds;
    result->key_bytes /= result->times.min_seconds;
    return true;
}

/* JSON waits for all the results, so that a failure leaves no half document. */
static bool measure_all(const bench *state, scope *owner, clattn_error *error) {
    measurement *results = scope_alloc(owner, state->count, sizeof *results, error);
    if (!results)
        return false;
    const bool json = state->options->json;
    if (!json)
        bench_print_yardsticks(&state->on.info, &state->best);
    const int width = !json && state->count > 0 ? bench_print_heading(state->problems) : 0;
    size_t count = 0;
    for (size_t i = 0; i < state->count; i++) {
        scope tensors = {0};
        const bool measured = measure(state, i, &results[count], &tensors, error);
        scope_end(&tensors);
        if (measured && !json)
            bench_print_row(&results[count], &state->best, width);
        if (measured)
            count++;
        else if (!state->is_suite)
            return false;
        else if (error->status == CLATTN_UNSUPPORTED || error->status == CLATTN_TOO_LARGE)
            console_log(CLATTN_LOG_WARNING, "skipped %s: %s", state->problems[i], error->message);
        else
            return blame(error, "%s", state->problems[i]);
    }
    if (count == 0 && state->count > 0)
        return fail(error, CLATTN_UNSUPPORTED, "every problem was skipped");
    if (json)
        bench_print_json(&state->on.info, &state->best, results, count);
    return true;
}

/* Bad flags are refused first, and the bandwidth, which takes seconds, is left out if nothing decodes. */
static bool measure_yardsticks(bench *state, clattn_error *error) {
    bool needs_bandwidth = true;
    if (!state->is_suite) {
        scope local = {0};
        problem work;
        const bool described = describe(state, &state->options->single, &work, &local, error);
        needs_bandwidth = described && is_decoding(&work);
        scope_end(&local);
        if (!described)
            return false;
    }
    return measure_peak(&state->on, &state->best.peak_flops, error) &&
           (!needs_bandwidth || measure_bandwidth(&state->on, &state->best.bandwidth, error));
}

static bool run(const void *untyped, scope *owner, clattn_error *error) {
    const bench_options *options = untyped;
    const char *const single[] = {flags_spell(workload_sections, &options->single, owner, error), NULL};
    if (!single[0])
        return false;
    if (options->peak && *single[0])
        return refuse(error, "--peak times no problem, and cannot be combined with %s", single[0]);
    if (*single[0] && options->engine.backward_tiles && !options->single.backward)
        return refuse(error, "--backward-tiles needs --backward");
    engine on;
    if (!engine_open(&options->engine, &on, owner, error))
        return false;
    bench state = {.options = options, .on = on, .best.bandwidth = NAN, .is_suite = !*single[0]};
    state.problems = !state.is_suite ? single : engine_is_gpu(&on) ? gpu_suite : cpu_suite;
    while (!options->peak && state.problems[state.count])
        state.count++;
    return measure_yardsticks(&state, error) && measure_all(&state, owner, error);
}

const command bench_command = {
    .name = "bench",
    .summary = "Time a suite of problems, or one of your own",
    .details =
        "Any Problem, Storage, Mask or Training flag asks for one problem, by default f32 with 2048 tokens\n"
        "and 8 heads of size 128. GFLOP/s count the visible pairs only. The peak is measured, and is that\n"
        "of f32 multiply-adds: matrix units can pass it. Decoding also gets GB/s of visible keys and\n"
        "values, and their share of the measured read bandwidth.",
    .examples = "  clattn bench\n"
                "  clattn bench --tokens 8192 --window 1024 --dtype f16\n"
                "  clattn bench --queries 1 --keys 16384 --heads 32 --kv-heads 8 --json\n"
                "  clattn bench --queries 1 --keys 16384 --kv-dtype q8_0 --page-size 16\n"
                "  clattn bench --packed --q-lens 2048,1x31 --kv-lens 2048,500x31 --causal\n"
                "  clattn bench --tokens 4096 --documents 8\n"
                "  clattn bench --causal --backward --dropout 0.1\n"
                "  clattn bench --tokens 2048 --draft-steps 6 --backward\n"
                "  clattn bench --causal --kernel tiled\n",
    .sections = sections,
    .options_size = sizeof(bench_options),
    .run = run,
};
