#include "host/runtime/launch.h"

#include <inttypes.h>
#include <string.h>

_Static_assert(offsetof(launch_args, padding) + sizeof(int) == sizeof(launch_args), "launch_args has a gap");

clattn_status check_buffer(cl_context context, const char *name, cl_mem buffer, uint64_t offset,
                           uint64_t bytes, clattn_error *error) {
    cl_context owner = NULL;
    size_t size = 0;
    TRY(OPENCL(error, clGetMemObjectInfo, buffer, CL_MEM_CONTEXT, sizeof(cl_context), &owner, NULL));
    TRY(OPENCL(error, clGetMemObjectInfo, buffer, CL_MEM_SIZE, sizeof size, &size, NULL));
    if (owner != context)
        return INVALID(error, "%s is in a buffer of another context than the plan's", name);
    if (offset + bytes > size)
        return INVALID(error, "%s takes %" PRIu64 " bytes from offset %" PRIu64 ", but its buffer holds %zu",
                       name, bytes, offset, size);
    return CLATTN_OK;
}

launch_args arguments_of(const call *c) {
    launch_args args = c->args;
    for (int n = 0; n < OPERAND_COUNT; n++)
        args.offsets[n] = c->operands[n].offset;
    for (int n = 0; n < TENSOR_COUNT; n++)
        memcpy(args.strides[n], c->operands[n].strides, sizeof args.strides[n]);
    return args;
}

clattn_status bind_call(cl_kernel kernel, const call *c, const launch_args *args, clattn_error *error) {
    for (cl_uint n = 0; n < OPERAND_COUNT; n++)
        TRY(OPENCL(error, clSetKernelArg, kernel, 1 + n, sizeof(cl_mem), &c->operands[n].buffer));
    return OPENCL(error, clSetKernelArg, kernel, 0, sizeof *args, args);
}

/* Each launch waits for the one before, so that the last one's event stands for all on any queue. */
clattn_status enqueue_grid(cl_kernel kernel, const call *c, launch_args args, int items, uint32_t per_launch,
                           const clattn_launch *launch, clattn_error *error) {
    cl_event previous = NULL;
    for (;; args.grid.first_group += per_launch) {
        const uint32_t left = args.grid.groups - args.grid.first_group;
        const bool last = left <= per_launch;
        const size_t local = (size_t)items, global = local * (last ? left : per_launch);
        cl_event event = NULL;
        clattn_status status = bind_call(kernel, c, &args, error);
        if (status == CLATTN_OK)
            status = OPENCL(error, clEnqueueNDRangeKernel, launch->queue, kernel, 1, NULL, &global, &local,
                            previous ? 1 : launch->wait_count, previous ? &previous : launch->wait_list,
                            last ? launch->done : &event);
        if (previous)
            clReleaseEvent(previous);
        if (last || status != CLATTN_OK)
            return status;
        previous = event;
    }
}
