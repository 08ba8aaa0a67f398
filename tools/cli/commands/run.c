#include "commands/command.h"
#include "device/timing.h"
#include "problem/dense.h"
#include "problem/inputs.h"
#include "problem/mask_flags.h"
#include "problem/mask_fn.h"
#include "problem/score_flags.h"
#include "problem/sequences.h"
#include "support/console.h"
#include "support/outputs.h"

#include <math.h>
#include <string.h>

typedef struct run_options {
    common_flags common;
    input_flags inputs;
    const char *out, *lse;
    optional_int repeat;
    mask_flags mask;
    dense_flags dense;
    mask_fn_flags mask_fn;
    score_flags score;
    engine_flags engine;
} run_options;

static const flag output_flag_table[] = {
    {"--out", "FILE", "the result, shaped as the queries; bf16 is written as float32",
     TEXT_AT(run_options, out), .required = true},
    {"--lse", "FILE", "the log of each softmax's denominator, [batch, heads, queries]",
     TEXT_AT(run_options, lse)},
    {"--repeat", "N", "run N more times on the device's buffers, and print the times as JSON",
     INT_AT(run_options, repeat, 0, MAX_TIMED_CALLS)},
    {0},
};

static const flag_section sections[] = {
    {input_flag_table, offsetof(run_options, inputs), "Inputs"},
    {storage_flag_table, offsetof(run_options, inputs), "Storage"},
    {output_flag_table, 0, "Outputs"},
    {mask_flag_table, offsetof(run_options, mask), "Mask"},
    {dense_flag_table, offsetof(run_options, dense), NULL},
    {mask_fn_flag_table, offsetof(run_options, mask_fn), NULL},
    {score_flag_table, offsetof(run_options, score), "Score"},
    ENGINE_SECTIONS(offsetof(run_options, engine)),
    COMMON_SECTION,
    {0},
};

static bool read_problem(const run_options *options, problem *work, result_shapes *shapes, scope *owner,
                         clattn_error *error) {
    dense_files dense;
    return inputs_read(&options->inputs, work, shapes, owner, error) &&
           mask_flags_apply(&options->mask, work, owner, error) &&
           dense_read(&options->dense, &dense, owner, error) && dense_apply(&dense, work, owner, error) &&
           sequences_check(&work->args, error) && mask_fn_apply(&options->mask_fn, work, owner, error) &&
           score_flags_apply(&options->score, work, owner, error);
}

/* The library leaves alone the packed tokens that no sequence holds. They become rows that see nothing. */
static void clear_stray_tokens(const problem *work) {
    const int32_t *offsets = work->args.cu_q.host;
    const int32_t strays = offsets ? work->args.q_tokens - (offsets[work->args.batch] - offsets[0]) : 0;
    if (strays <= 0)
        return;
    console_log(CLATTN_LOG_WARNING, "--cu-q leaves out %d of the %d tokens of --q; their output is 0", strays,
                work->args.q_tokens);
    memset(problem_row(work, TENSOR_OUT, 0, 0, 0), 0, (size_t)problem_tensor_bytes(work, TENSOR_OUT));
    float *lse = (float *)work->args.lse.host;
    for (size_t i = 0; lse && i < (size_t)work->layer.heads * (size_t)work->args.q_tokens; i++)
        lse[i] = -INFINITY;
}

static bool compute(const run_options *options, problem *work, described_plan *plan, timing *times,
                    scope *owner, clattn_error *error) {
    engine on;
    if (!engine_open(&options->engine, &on, owner, error) || !check_fits(&on, work, error) ||
        !problem_allocate(work, TENSOR_OUT, work->args.q.layout, owner, error) ||
        (options->lse && !problem_allocate(work, TENSOR_LSE, CLATTN_BHSD, owner, error)))
        return false;
    clear_stray_tokens(work);
    progress_show(0, 2, "preparing the kernel");
    if (!engine_plan_problem(&on, work, plan, owner, error))
        return false;
    progress_show(1, 2, "computing");
    if (!ok(clattn_forward_host(plan->handle, &work->args, error)))
        return false;
    progress_hide();
    const timing_goal goal = {.calls = options->repeat.value};
    return goal.calls == 0 || time_problem(&on, plan->handle, work, goal, "timing", times, error);
}

/* NumPy has no bf16, so that is widened. */
static bool as_array(const problem *work, tensor_id id, npy_shape shape, npy_array *array, scope *owner,
                     clattn_error *error) {
    const clattn_type type = problem_shape(work, id).type;
    void *elements = problem_row(work, id, 0, 0, 0);
    *array = (npy_array){.type = type == CLATTN_F16 ? NPY_F16 : NPY_F32, .shape = shape, .data = elements};
    if (type != CLATTN_BF16)
        return true;
    array->data = scope_alloc(owner, npy_count(&shape), sizeof(float), error);
    return array->data && ok(clattn_to_floats(type, elements, npy_count(&shape), array->data, error));
}

static void print_times(const char *kernel, const timing *times) {
    printf("{\"kernel\": %s, \"min_ms\": %.4f, \"median_ms\": %.4f", format_json(kernel).text,
           1e3 * times->min_seconds, 1e3 * times->median_seconds);
    if (times->summary_seconds > 0)
        printf(", \"summary_ms\": %.4f", 1e3 * times->summary_seconds);
    printf("}\n");
}

static bool run(const void *untyped, scope *owner, clattn_error *error) {
    const run_options *options = untyped;
    npy_array out, lse;
    const output outputs[] = {{"--out", options->out, npy_write, &out},
                              {"--lse", options->lse, npy_write, &lse}};
    problem work;
    result_shapes shapes;
    described_plan plan;
    timing times = {0};
    if (!outputs_check(outputs, COUNT_OF(outputs), error) ||
        !read_problem(options, &work, &shapes, owner, error) ||
        !compute(options, &work, &plan, &times, owner, error) ||
        !as_array(&work, TENSOR_OUT, shapes.out, &out, owner, error) ||
        (options->lse && !as_array(&work, TENSOR_LSE, shapes.lse, &lse, owner, error)) ||
        !outputs_write(outputs, COUNT_OF(outputs), error))
        return false;
    if (times.calls > 0)
        print_times(kernels_at_work(&plan, &work).text, &times);
    return true;
}

const command run_command = {
    .name = "run",
    .summary = "Compute attention over NumPy files",
    .details = "Files may be float16, float32 or float64, and may lack the batch axis or both leading axes.\n"
               "An output file is replaced only by a complete result.",
    .examples =
        "  clattn run --q q.npy --k k.npy --v v.npy --causal --out out.npy\n"
        "  clattn run --q q.npy --k k.npy --v v.npy --window 512 --dtype bf16 --out out.npy\n"
        "  clattn run --q q.npy --k k.npy --v v.npy --prefix 30,10 --left-pad 0,27 --out out.npy\n"
        "  clattn run --q q.npy --k k.npy --v v.npy --cu-q 0,70,71 --cu-kv 0,70,370 --out out.npy\n"
        "  clattn run --q q.npy --k k.npy --v v.npy --page-table t.npy --kv-lens 600,9 --out out.npy\n"
        "  clattn run --q q.npy --k k.npy --v v.npy --mask-fn '(p - j) % 2 == 0' --out out.npy\n"
        "  clattn run --q q.npy --k k.npy --v v.npy --causal --out /dev/null --repeat 20\n",
    .sections = sections,
    .options_size = sizeof(run_options),
    .run = run,
};
