#include "commands/command.h"
#include "device/timing.h"
#include "problem/dense.h"
#include "problem/dropout.h"
#include "problem/mask_flags.h"
#include "problem/mask_fn.h"
#include "problem/results.h"
#include "problem/score_flags.h"
#include "problem/sequences.h"
#include "support/console.h"

typedef struct run_options {
    common_flags common;
    input_flags inputs;
    result_flags results;
    optional_int repeat;
    mask_flags mask;
    dense_flags dense;
    mask_fn_flags mask_fn;
    score_flags score;
    dropout_flags dropout;
    engine_flags engine;
} run_options;

static const flag repeat_flag_table[] = {
    {"--repeat", "N", "run N more times on the device's buffers, and print the times as JSON",
     INT_AT(run_options, repeat, 0, MAX_TIMED_CALLS)},
    {0},
};

static const flag_section sections[] = {
    {input_flag_table, offsetof(run_options, inputs), "Inputs"},
    {storage_flag_table, offsetof(run_options, inputs), "Storage"},
    {result_flag_table, offsetof(run_options, results), "Outputs"},
    {repeat_flag_table, 0, NULL},
    {mask_flag_table, offsetof(run_options, mask), "Mask"},
    {dense_flag_table, offsetof(run_options, dense), NULL},
    {mask_fn_flag_table, offsetof(run_options, mask_fn), NULL},
    {score_flag_table, offsetof(run_options, score), "Score"},
    {dout_flag_table, offsetof(run_options, inputs), "Training"},
    {gradient_flag_table, offsetof(run_options, results), NULL},
    {dropout_flag_table, offsetof(run_options, dropout), NULL},
    ENGINE_SECTIONS(offsetof(run_options, engine)),
    {backward_tiles_flag_table, offsetof(run_options, engine), NULL},
    COMMON_SECTION,
    {0},
};

static bool check_backward_flags(const run_options *options, clattn_error *error) {
    if (!options->inputs.dout)
        return !options->engine.backward_tiles || refuse(error, "--backward-tiles needs --dout");
    return results_want_gradients(&options->results) || options->repeat.value > 0 ||
           refuse(error,
                  "--dout would have no effect without --dq, --dk, --dv, --dbias, --dsinks or --repeat");
}

static bool read_problem(const run_options *options, problem *work, input_shapes *shapes, scope *owner,
                         clattn_error *error) {
    dense_files dense;
    if (!inputs_read(&options->inputs, work, shapes, owner, error) ||
        !mask_flags_apply(&options->mask, work, owner, error) ||
        !dense_read(&options->dense, &dense, owner, error))
        return false;
    shapes->bias = dense.bias.shape;
    return dense_apply(&dense, work, owner, error) && sequences_check(&work->args, error) &&
           mask_fn_apply(&options->mask_fn, work, owner, error) &&
           score_flags_apply(&options->score, work, owner, error) &&
           dropout_apply(&options->dropout, work, error) && results_request(&options->results, work, error) &&
           check_backward_flags(options, error);
}

static bool compute(const run_options *options, problem *work, described_plan *plan, timing *times,
                    scope *owner, clattn_error *error) {
    engine on;
    if (!engine_open(&options->engine, &on, owner, error) || !check_fits(&on, work, error) ||
        !results_allocate(&options->results, work, owner, error))
        return false;
    progress_show(0, 2, "preparing the kernel");
    if (!engine_plan_problem(&on, work, plan, owner, error))
        return false;
    progress_show(1, 2, "computing");
    if (!compute_on_host(plan->handle, work, error))
        return false;
    progress_hide();
    const timing_goal goal = {.calls = options->repeat.value};
    return goal.calls == 0 || time_problem(&on, plan->handle, work, goal, "timing", times, error);
}

static void print_times(const char *kernel, const timing *times) {
    json_object line = json_begin();
    json_text(&line, "kernel", kernel);
    timing_add_to_json(times, &line);
    json_end();
    putchar('\n');
}

static bool run(const void *untyped, scope *owner, clattn_error *error) {
    const run_options *options = untyped;
    problem work;
    input_shapes shapes;
    described_plan plan;
    timing times = {0};
    if (!results_check_paths(&options->results, error) ||
        !read_problem(options, &work, &shapes, owner, error) ||
        !compute(options, &work, &plan, &times, owner, error) ||
        !results_write(&options->results, &work, &shapes, owner, error))
        return false;
    if (times.calls > 0)
        print_times(kernels_at_work(&plan, &work).text, &times);
    return true;
}

const command run_command = {
    .name = "run",
    .summary = "Compute attention over NumPy files",
    .details = "Files may be float16, bfloat16, float32 or float64. They may lack the batch axis, or both\n"
               "leading axes. An output file is replaced only by a complete result.",
    .examples =
        "  clattn run --q q.npy --k k.npy --v v.npy --causal --out out.npy\n"
        "  clattn run --q q.npy --k k.npy --v v.npy --window 512 --dtype bf16 --out out.npy\n"
        "  clattn run --q q.npy --k k.npy --v v.npy --prefix 30,10 --left-pad 0,27 --out out.npy\n"
        "  clattn run --q q.npy --k k.npy --v v.npy --cu-q 0,70,71 --cu-kv 0,70,370 --out out.npy\n"
        "  clattn run --q q.npy --k k.npy --v v.npy --page-table t.npy --kv-lens 600,9 --out out.npy\n"
        "  clattn run --q q.npy --k k.npy --v v.npy --mask-fn '(p - j) % 2 == 0' --out out.npy\n"
        "  clattn run --q q.npy --k k.npy --v v.npy --causal --out out.npy --dout g.npy --dq dq.npy\n"
        "  clattn run --q q.npy --k k.npy --v v.npy --dropout 0.1 --seed 7 --out out.npy --weights w.npy\n"
        "  clattn run --q q.npy --k k.npy --v v.npy --causal --out /dev/null --repeat 20\n",
    .sections = sections,
    .options_size = sizeof(run_options),
    .run = run,
};
