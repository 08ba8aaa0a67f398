#include "device/timing.h"

#include "support/console.h"
#include "support/format.h"

#include <math.h>
#include <stdlib.h>

/* A problem whose tensors have moved to the device. */
typedef struct resident {
    const engine *on;
    clattn_plan *plan;
    problem work;
    clattn_launch launch;
    uint64_t bytes;
    scope buffers;
} resident;

typedef struct pooled_buffer {
    clattn_device *device;
    cl_mem buffer;
} pooled_buffer;

bool check_fits(const engine *on, const problem *work, clattn_error *error) {
    double total = 0;
    for (tensor_id id = TENSOR_Q; id <= TENSOR_OUT; id++) {
        const double bytes = problem_tensor_bytes(work, id);
        if (bytes > (double)on->info.max_buffer_bytes)
            return fail(error, CLATTN_TOO_LARGE,
                        "the tensor %s takes %s, and a buffer on %s holds at most %s",
                        problem_shape(work, id).name, format_bytes(bytes).text, on->info.name,
                        format_bytes((double)on->info.max_buffer_bytes).text);
        total += bytes;
    }
    if (total > (double)on->info.global_bytes)
        return fail(error, CLATTN_TOO_LARGE, "the tensors take %s, and %s has %s", format_bytes(total).text,
                    on->info.name, format_bytes((double)on->info.global_bytes).text);
    return true;
}

static void recycle(void *object) {
    const pooled_buffer *pooled = object;
    clattn_buffer_recycle(pooled->device, pooled->buffer);
}

static bool acquire(resident *call, uint64_t bytes, cl_mem *buffer, clattn_error *error) {
    pooled_buffer *pooled = scope_alloc(&call->buffers, 1, sizeof *pooled, error);
    if (!pooled || !ok(clattn_buffer_acquire(call->on->device, bytes ? bytes : 1, buffer, error)))
        return false;
    *pooled = (pooled_buffer){call->on->device, *buffer};
    call->bytes += bytes;
    return scope_defer(&call->buffers, recycle, pooled, error);
}

static bool move_to_device(resident *call, const void **host, size_t bytes, cl_mem *buffer,
                           clattn_error *error) {
    const void *contents = *host;
    if (!contents)
        return true;
    *host = NULL;
    if (!acquire(call, bytes, buffer, error))
        return false;
    return bytes == 0 || opencl_ok(clEnqueueWriteBuffer(call->launch.queue, *buffer, CL_TRUE, 0, bytes,
                                                        contents, 0, NULL, NULL),
                                   "clEnqueueWriteBuffer", error);
}

static bool move_all_to_device(resident *call, clattn_error *error) {
    clattn_args *args = &call->work.args;
    for (tensor_id id = 0; id < TENSOR_COUNT; id++) {
        clattn_tensor *tensor = problem_tensor(&call->work, id);
        const size_t bytes = tensor->host ? (size_t)problem_tensor_bytes(&call->work, id) : 0;
        if (!move_to_device(call, &tensor->host, bytes, &tensor->buffer, error))
            return false;
    }
    const struct {
        clattn_array *array;
        int32_t count;
    } lists[] = {{&args->q_lens, args->batch},           {&args->kv_lens, args->batch},
                 {&args->left_pad, args->batch},         {&args->prefixes, args->batch},
                 {&args->alibi, call->work.layer.heads}, {&args->sinks, call->work.layer.heads}};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        if (!move_to_device(call, &lists[i].array->host, (size_t)lists[i].count * sizeof(int32_t),
                            &lists[i].array->buffer, error))
            return false;

    uint64_t workspace_bytes;
    return ok(clattn_workspace_size(call->plan, args, &workspace_bytes, error)) &&
           (workspace_bytes == 0 || acquire(call, workspace_bytes, &call->launch.workspace, error));
}

static bool time_one_call(const resident *call, double *seconds, clattn_error *error) {
    const double start = seconds_now();
    const bool done = ok(clattn_forward(call->plan, &call->work.args, &call->launch, error)) &&
                      opencl_ok(clFinish(call->launch.queue), "clFinish", error);
    *seconds = seconds_now() - start;
    return done;
}

static int ascending(const void *a, const void *b) {
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static bool time_calls(resident *call, timing_goal goal, const char *label, timing *result,
                       clattn_error *error) {
    const double redraw_seconds = 0.1;
    double *samples = scope_alloc(&call->buffers, MAX_TIMED_CALLS, sizeof *samples, error);
    if (!samples || !time_one_call(call, &samples[0], error))
        return false;
    int32_t calls = 0;
    double spent = 0, spent_at_redraw = 0;
    do {
        if (!time_one_call(call, &samples[calls], error))
            return false;
        spent += samples[calls++];
        if (spent - spent_at_redraw >= redraw_seconds) {
            const double expected = fmax(goal.calls, goal.seconds / spent * calls);
            progress_show((size_t)calls, (size_t)fmax(expected, calls), "%s", label);
            spent_at_redraw = spent;
        }
    } while (calls < MAX_TIMED_CALLS && (calls < goal.calls || spent < goal.seconds));

    qsort(samples, (size_t)calls, sizeof *samples, ascending);
    *result = (timing){calls, samples[0], (samples[(calls - 1) / 2] + samples[calls / 2]) / 2, call->bytes};
    return true;
}

bool time_problem(const engine *on, clattn_plan *plan, const problem *work, timing_goal goal,
                  const char *label, timing *result, clattn_error *error) {
    resident call = {.on = on,
                     .plan = plan,
                     .work = *work,
                     .launch = {.size = sizeof call.launch, .queue = clattn_device_queue(on->device)}};
    progress_show(0, 1, "%s", label);
    const bool done = move_all_to_device(&call, error) && time_calls(&call, goal, label, result, error);
    progress_hide();
    scope_end(&call.buffers);
    clattn_buffer_trim(on->device);
    return done;
}
