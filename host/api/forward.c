/* The forward pass, on buffers and on host arrays. */
#include <inttypes.h>

#include "host/api/plan.h"
#include "host/core/sized.h"
#include "host/runtime/device.h"
#include "host/runtime/launch.h"
#include "host/runtime/transfer.h"

static bool is_empty(const call *c) {
    return c->args.batch == 0 || c->args.q_len == 0;
}

static uint64_t workspace_for(const clattn_plan *plan, const call *c) {
    return plan->backend && !is_empty(c) ? plan->backend->workspace_bytes(&plan->layer, &c->args) : 0;
}

static clattn_status check_buffers(const clattn_plan *plan, const call *c, clattn_error *error) {
    for (const operand *o = c->operands; o < c->operands + OPERAND_COUNT; o++)
        if (o->buffer)
            TRY(check_buffer(plan->device->context, o->name, o->buffer, o->offset, o->span, error));
    return CLATTN_OK;
}

static clattn_status enqueue(clattn_plan *plan, const call *c, const clattn_launch *launch,
                             clattn_error *error) {
    if (is_empty(c))
        return launch->done ? OPENCL(error, clEnqueueMarkerWithWaitList, launch->queue, launch->wait_count,
                                     launch->wait_list, launch->done)
                            : CLATTN_OK;
    if (plan->backend)
        return plan->backend->enqueue(plan->program, &plan->layer, c, launch, error);

    launch_args args = arguments_of(c);
    uint32_t per_launch = 0;
    TRY(plan_grid(&plan->recipe, &plan->device->target, &plan->layer, &args, &per_launch, error));
    pthread_mutex_lock(&plan->lock);
    const clattn_status status =
        enqueue_grid(plan->kernel, c, args, plan->recipe.items, per_launch, launch, error);
    pthread_mutex_unlock(&plan->lock);
    return status;
}

static clattn_status complete_launch(const clattn_plan *plan, const call *c, clattn_launch *launch,
                                     clattn_error *error) {
    if (launch->wait_count && !launch->wait_list)
        return INVALID(error, "wait_count is %" PRIu32 ", but wait_list is NULL", launch->wait_count);
    if (!launch->wait_count)
        launch->wait_list = NULL;

    cl_context context = plan->device->context;
    if (launch->queue)
        TRY(OPENCL(error, clGetCommandQueueInfo, launch->queue, CL_QUEUE_CONTEXT, sizeof(cl_context),
                   &context, NULL));
    else
        launch->queue = plan->device->queue;
    if (context != plan->device->context)
        return INVALID(error, "queue belongs to another context than the plan's");

    const uint64_t bytes = workspace_for(plan, c);
    if (bytes && !launch->workspace)
        return INVALID(error, "workspace is missing: this call needs %" PRIu64 " bytes", bytes);
    return bytes ? check_buffer(context, "workspace", launch->workspace, 0, bytes, error) : CLATTN_OK;
}

clattn_status clattn_forward(clattn_plan *plan, const clattn_args *args, const clattn_launch *launch,
                             clattn_error *error) {
    REQUIRE(plan, error);
    clattn_launch own;
    call c;
    TRY(read_sized("launch", launch, &own, sizeof own, error));
    if (own.done)
        *own.done = NULL;
    TRY(describe_call(&plan->layer, args, &c, error));
    for (const operand *o = c.operands; o < c.operands + OPERAND_COUNT; o++)
        if (o->host)
            return INVALID(error, "%s is on the host: put it in a buffer, or call clattn_forward_host",
                           o->name);
    TRY(check_buffers(plan, &c, error));
    TRY(complete_launch(plan, &c, &own, error));
    return enqueue(plan, &c, &own, error);
}

clattn_status clattn_workspace_size(const clattn_plan *plan, const clattn_args *args, uint64_t *bytes,
                                    clattn_error *error) {
    REQUIRE(plan, error);
    REQUIRE(bytes, error);
    call c;
    TRY(describe_mask(args, &c, error));
    *bytes = workspace_for(plan, &c);
    return *bytes ? check_fits(plan->device, "the workspace", *bytes, error) : CLATTN_OK;
}

static clattn_status run_from_host(clattn_plan *plan, call *c, transfer *t, clattn_launch *launch,
                                   clattn_error *error) {
    TRY(begin_transfer(plan->device, c, t, error));
    const uint64_t bytes = workspace_for(plan, c);
    if (bytes) {
        TRY(check_fits(plan->device, "the workspace", bytes, error));
        TRY(clattn_buffer_acquire(plan->device, bytes, &launch->workspace, error));
    }
    TRY(enqueue(plan, c, launch, error));
    return fetch_results(t, c, error);
}

clattn_status clattn_forward_host(clattn_plan *plan, const clattn_args *args, clattn_error *error) {
    REQUIRE(plan, error);
    call c;
    TRY(describe_call(&plan->layer, args, &c, error));
    TRY(check_buffers(plan, &c, error));

    transfer t;
    clattn_launch launch = {.queue = plan->device->queue};
    const clattn_status status = run_from_host(plan, &c, &t, &launch, error);
    /* Also after a failure: nothing may touch the caller's memory once this returns. */
    const clattn_status finished = end_transfer(&t, status == CLATTN_OK ? error : NULL);
    clattn_buffer_recycle(plan->device, launch.workspace);
    return status == CLATTN_OK ? finished : status;
}
