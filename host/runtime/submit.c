#include "host/runtime/submit.h"

#include <inttypes.h>

#include "host/core/sized.h"
#include "host/runtime/launch.h"
#include "host/runtime/transfer.h"

static clattn_status clear_result(const char *name, cl_event *event, const clattn_launch *launch,
                                  clattn_error *error) {
    /* OpenCL forbids it too, and clearing it would lose the caller's event. */
    for (uint32_t n = 0; launch->wait_list && n < launch->wait_count; n++)
        if (event == &launch->wait_list[n])
            return INVALID(error, "%s points to wait_list[%" PRIu32 "]: give it a place of its own", name, n);
    if (event)
        *event = NULL;
    return CLATTN_OK;
}

clattn_status read_launch(const clattn_device *device, const clattn_launch *launch, clattn_launch *own,
                          clattn_error *error) {
    TRY(read_sized("launch", launch, own, sizeof *own, error));
    if (own->done && own->done == own->started)
        return INVALID(error, "started points to done: give it a place of its own");
    TRY(clear_result("done", own->done, own, error));
    TRY(clear_result("started", own->started, own, error));
    if (own->wait_count && !own->wait_list)
        return INVALID(error, "wait_count is %" PRIu32 ", but wait_list is NULL", own->wait_count);
    if (!own->wait_count)
        own->wait_list = NULL;

    cl_context context = device->context;
    if (own->queue)
        TRY(OPENCL(error, clGetCommandQueueInfo, own->queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context,
                   NULL));
    else
        own->queue = device->queue;
    return context == device->context ? CLATTN_OK
                                      : INVALID(error, "queue belongs to another context than the plan's");
}

clattn_status submit(const clattn_device *device, enqueue_fn enqueue, void *owner, const call *c,
                     const clattn_launch *launch, clattn_error *error) {
    for (const operand *o = c->operands; o < c->operands + OPERAND_COUNT; o++) {
        if (o->host)
            return INVALID(error,
                           "%s is on the host: put it in a buffer, or call the function that ends in _host",
                           o->name);
        if (o->span && !o->buffer)
            return INVALID(error, "%s is missing: this call needs %" PRIu64 " bytes", o->name, o->span);
    }
    if (c->stop)
        return INVALID(error, "stop is given, but only the functions that end in _host wait for a call");
    TRY(check_buffers(device->context, c, error));
    chain ch = {.queue = launch->queue,
                .wait_list = launch->wait_list,
                .wait_count = launch->wait_count,
                .first = launch->started};
    return end_chain(&ch, enqueue(owner, &ch, c, error), launch->done, error);
}

static clattn_status run_from_host(transfer *t, enqueue_fn enqueue, void *owner, call *c,
                                   clattn_error *error) {
    /* A CPU's kernel can watch the flag itself. */
    if (c->stop && suits_cpu(NULL, &t->device->target))
        TRY(describe_array("stop", &(clattn_array){.host = (const void *)c->stop}, 1,
                           &c->operands[OPERAND_STOP], error));
    TRY(begin_transfer(t, c, error));
    chain ch = {.queue = t->device->queue, .watch = &t->watch};
    TRY(end_chain(&ch, enqueue(owner, &ch, c, error), NULL, error));
    return fetch_results(t, c, error);
}

clattn_status submit_from_host(clattn_device *device, enqueue_fn enqueue, void *owner, call *c,
                               clattn_error *error) {
    TRY(check_buffers(device->context, c, error));
    transfer t = {.device = device, .watch.stop = c->stop};
    const clattn_status status = run_from_host(&t, enqueue, owner, c, error);
    /* Also after a failure: nothing may touch the caller's memory once this returns. */
    const clattn_status finished = end_transfer(&t, status == CLATTN_OK ? error : NULL);
    return status == CLATTN_OK ? finished : status;
}
