#include "host/runtime/launch.h"

#include <inttypes.h>
#include <string.h>

_Static_assert(offsetof(launch_args, grid) + sizeof(tile_grid) == sizeof(launch_args),
               "launch_args has a gap, on whose size compilers might disagree");
_Static_assert(sizeof(launch_args) + OPERAND_COUNT * sizeof(cl_ulong) <= 1024,
               "OpenCL promises a kernel 1,024 bytes of arguments");

void extend_chain(chain *ch, cl_event event) {
    if (ch->last)
        clReleaseEvent(ch->last);
    ch->last = event;
    ch->wait_list = &ch->last;
    ch->wait_count = 1;
}

clattn_status join_chain(chain *ch, cl_event event, clattn_error *error) {
    /* A queue may wait for another's event only once that queue is flushed. */
    cl_command_queue source = NULL;
    TRY(OPENCL(error, clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE, sizeof(cl_command_queue), &source,
               NULL));
    cl_int state = CL_COMPLETE;
    TRY(OPENCL(error, clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL));
    if (state <= CL_COMPLETE)
        return CLATTN_OK;
    if (source != ch->queue)
        TRY(OPENCL(error, clFlush, source));

    cl_event both[2] = {event, NULL}, joined = NULL;
    if (ch->wait_count) {
        TRY(OPENCL(error, clEnqueueMarkerWithWaitList, ch->queue, ch->wait_count, ch->wait_list, &both[1]));
        extend_chain(ch, both[1]);
        TRY(OPENCL(error, clEnqueueMarkerWithWaitList, ch->queue, 2, both, &joined));
    } else {
        TRY(OPENCL(error, clRetainEvent, event));
        joined = event;
    }
    extend_chain(ch, joined);
    return CLATTN_OK;
}

clattn_status end_chain(chain *ch, clattn_status status, cl_event *done, clattn_error *error) {
    if (status == CLATTN_OK && done && !ch->last)
        return OPENCL(error, clEnqueueMarkerWithWaitList, ch->queue, ch->wait_count, ch->wait_list, done);
    if (status == CLATTN_OK && done)
        *done = ch->last;
    else if (ch->last)
        clReleaseEvent(ch->last);
    return status;
}

static clattn_status check_buffer(cl_context context, const operand *o, clattn_error *error) {
    cl_context owner = NULL;
    size_t size = 0;
    TRY(OPENCL(error, clGetMemObjectInfo, o->buffer, CL_MEM_CONTEXT, sizeof(cl_context), &owner, NULL));
    TRY(OPENCL(error, clGetMemObjectInfo, o->buffer, CL_MEM_SIZE, sizeof size, &size, NULL));
    if (owner != context)
        return INVALID(error, "%s is in a buffer of another context than the plan's", o->name);
    if (o->offset + o->span > size)
        return INVALID(error, "%s takes %" PRIu64 " bytes from offset %" PRIu64 ", but its buffer holds %zu",
                       o->name, o->span, o->offset, size);
    return CLATTN_OK;
}

clattn_status check_buffers(cl_context context, const call *c, clattn_error *error) {
    for (const operand *o = c->operands; o < c->operands + OPERAND_COUNT; o++)
        if (o->buffer)
            TRY(check_buffer(context, o, error));
    return CLATTN_OK;
}

clattn_status bind_call(cl_kernel kernel, const call *c, const tile_grid *grid, clattn_error *error) {
    launch_args args = c->args;
    args.grid = *grid;
    for (cl_uint n = 0; n < OPERAND_COUNT; n++) {
        args.offsets[n] = c->operands[n].offset;
        if (n < TENSOR_COUNT)
            memcpy(&args.strides[n], c->operands[n].strides, sizeof args.strides[n]);
        TRY(OPENCL(error, clSetKernelArg, kernel, 1 + n, sizeof(cl_mem), &c->operands[n].buffer));
    }
    return OPENCL(error, clSetKernelArg, kernel, 0, sizeof args, &args);
}

clattn_status enqueue_grid(chain *ch, cl_kernel kernel, const call *c, const schedule *s,
                           clattn_error *error) {
    for (tile_grid grid = s->grid; grid.first_group < grid.groups; grid.first_group += s->per_launch) {
        const size_t local = (size_t)s->items,
                     global = local * (size_t)lesser(grid.groups - grid.first_group, s->per_launch);
        cl_event event = NULL;
        TRY(bind_call(kernel, c, &grid, error));
        TRY(OPENCL(error, clEnqueueNDRangeKernel, ch->queue, kernel, 1, NULL, &global, &local, ch->wait_count,
                   ch->wait_list, &event));
        extend_chain(ch, event);
    }
    return CLATTN_OK;
}
