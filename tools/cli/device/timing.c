#include "device/timing.h"

#include "device/events.h"
#include "host/os/os.h"
#include "support/console.h"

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
    if (bytes == 0)
        return true;
    cl_command_queue queue = call->launch.queue;
    cl_event written = NULL;
    return opencl_ok(clEnqueueWriteBuffer(queue, *buffer, CL_TRUE, 0, bytes, contents, 0, NULL, &written),
                     "clEnqueueWriteBuffer", error) &&
           finish_events(queue, &written, 1, error);
}

static bool move_all_to_device(resident *call, clattn_error *error) {
    /* The tensors go first, since their shapes depend on which lists are on the host. */
    for (tensor_id id = 0; id < TENSOR_COUNT; id++) {
        clattn_tensor *tensor = problem_tensor(&call->work, id);
        const size_t bytes = tensor->host ? (size_t)problem_tensor_bytes(&call->work, id) : 0;
        if (!move_to_device(call, &tensor->host, bytes, &tensor->buffer, error))
            return false;
    }
    clattn_args *args = &call->work.args;
    const size_t batch = (size_t)args->batch, heads = (size_t)call->work.layer.heads;
    const struct {
        clattn_array *array;
        size_t count;
    } lists[] = {{&args->q_lens, batch},
                 {&args->kv_lens, batch},
                 {&args->left_pad, batch},
                 {&args->prefixes, batch},
                 {&args->cu_q, batch + 1},
                 {&args->cu_kv, batch + 1},
                 {&args->alibi, heads},
                 {&args->sinks, heads},
                 {&args->bias_scales, heads},
                 {&call->work.gradients.dsinks, heads},
                 {&args->page_table, batch * (size_t)args->page_table_width},
                 {&args->aux, (size_t)args->aux_length}};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        if (!move_to_device(call, &lists[i].array->host, lists[i].count * sizeof(int32_t),
                            &lists[i].array->buffer, error))
            return false;
    return true;
}

static bool acquire_scratch(resident *call, clattn_error *error) {
    clattn_args *args = &call->work.args;
    uint64_t summary_bytes, forward_bytes, backward_bytes = 0;
    if (!ok(clattn_summary_size(call->plan, args, &summary_bytes, error)) ||
        (summary_bytes > 0 && !acquire(call, summary_bytes, &args->summary, error)) ||
        !ok(clattn_workspace_size(call->plan, args, &forward_bytes, error)) ||
        (problem_has(&call->work, TENSOR_DOUT) &&
         !ok(clattn_backward_workspace_size(call->plan, args, &call->work.gradients, &backward_bytes,
                                            error))))
        return false;
    const uint64_t workspace_bytes = forward_bytes > backward_bytes ? forward_bytes : backward_bytes;
    return workspace_bytes == 0 || acquire(call, workspace_bytes, &call->launch.workspace, error);
}

enum { MOST_PASSES = 2 };

typedef bool enqueuer(const resident *call, cl_event events[MOST_PASSES], clattn_error *error);

static clattn_launch launch_with(const resident *call, cl_event *done) {
    clattn_launch launch = call->launch;
    launch.done = done;
    return launch;
}

static bool enqueue_summary(const resident *call, cl_event events[MOST_PASSES], clattn_error *error) {
    const clattn_launch launch = launch_with(call, &events[0]);
    return ok(clattn_summarise(call->plan, &call->work.args, &launch, error));
}

static bool enqueue_passes(const resident *call, cl_event events[MOST_PASSES], clattn_error *error) {
    const problem *work = &call->work;
    const clattn_launch forward = launch_with(call, &events[0]), backward = launch_with(call, &events[1]);
    return ok(clattn_forward(call->plan, &work->args, &forward, error)) &&
           (!problem_has(work, TENSOR_DOUT) ||
            ok(clattn_backward(call->plan, &work->args, &work->gradients, &backward, error)));
}

static bool time_one_call(const resident *call, enqueuer *enqueue, double *seconds, clattn_error *error) {
    const double start = os_seconds();
    cl_event events[MOST_PASSES] = {NULL};
    clattn_error later;
    const bool enqueued = enqueue(call, events, error);
    const bool done =
        finish_events(call->launch.queue, events, MOST_PASSES, enqueued ? error : &later) && enqueued;
    *seconds = os_seconds() - start;
    return done;
}

/* The best of a few, since a kernel's first launch may include the end of its compilation. */
static bool time_summary(const resident *call, double *best, clattn_error *error) {
    enum { LAUNCHES = 4 };
    for (int launch = 0; launch < LAUNCHES; launch++) {
        double seconds;
        if (!time_one_call(call, enqueue_summary, &seconds, error))
            return false;
        *best = fmin(*best, seconds); /* which passes over the NaN that it starts as */
    }
    return true;
}

static int ascending(const void *a, const void *b) {
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static bool time_calls(resident *call, timing_goal goal, const char *label, timing *result,
                       clattn_error *error) {
    const double redraw_seconds = 0.1;
    double *samples = scope_alloc(&call->buffers, MAX_TIMED_CALLS, sizeof *samples, error);
    if (!samples || !time_one_call(call, enqueue_passes, &samples[0], error))
        return false;
    int32_t calls = 0;
    double spent = 0, spent_at_redraw = 0;
    do {
        if (!time_one_call(call, enqueue_passes, &samples[calls], error))
            return false;
        spent += samples[calls++];
        if (spent - spent_at_redraw >= redraw_seconds) {
            const double expected = fmax(goal.calls, goal.seconds / spent * calls);
            progress_show((size_t)calls, (size_t)fmax(expected, calls), "%s", label);
            spent_at_redraw = spent;
        }
    } while (calls < MAX_TIMED_CALLS && (calls < goal.calls || spent < goal.seconds));

    qsort(samples, (size_t)calls, sizeof *samples, ascending);
    result->calls = calls;
    result->min_seconds = samples[0];
    result->median_seconds = (samples[(calls - 1) / 2] + samples[calls / 2]) / 2;
    return true;
}

bool time_problem(const engine *on, clattn_plan *plan, const problem *work, timing_goal goal,
                  const char *label, timing *result, clattn_error *error) {
    resident call = {.on = on,
                     .plan = plan,
                     .work = *work,
                     .launch = {.size = sizeof call.launch, .queue = clattn_device_queue(on->device)}};
    progress_show(0, 1, "%s", label);
    *result = (timing){.summary_seconds = NAN};
    const bool done = move_all_to_device(&call, error) && acquire_scratch(&call, error) &&
                      (!call.work.args.summary || time_summary(&call, &result->summary_seconds, error)) &&
                      time_calls(&call, goal, label, result, error);
    result->device_bytes = call.bytes;
    progress_hide();
    scope_end(&call.buffers);
    clattn_buffer_trim(on->device);
    return done;
}

void timing_add_to_json(const timing *times, json_object *object) {
    json_number(object, "min_ms", 4, 1e3 * times->min_seconds);
    json_number(object, "median_ms", 4, 1e3 * times->median_seconds);
    json_number(object, "summary_ms", 4, 1e3 * times->summary_seconds);
}
