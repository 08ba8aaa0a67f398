#include "host/runtime/launch.h"

#include <inttypes.h>
#include <string.h>

_Static_assert(offsetof(launch_args, grid) + sizeof(tile_grid) == sizeof(launch_args),
               "launch_args has a gap, on whose size compilers might disagree");
_Static_assert(sizeof(launch_args) + MOST_KERNEL_OPERANDS * sizeof(cl_ulong) <= 1024,
               "OpenCL promises a kernel 1,024 bytes of arguments");

static clattn_status check_buffer(cl_context context, const operand *o, clattn_error *error) {
    cl_mem_object_type type = 0;
    cl_context owner = NULL;
    size_t size = 0;
    const cl_int code = clGetMemObjectInfo(o->buffer, CL_MEM_TYPE, sizeof type, &type, NULL);
    if (code == CL_INVALID_MEM_OBJECT || (code == CL_SUCCESS && type != CL_MEM_OBJECT_BUFFER))
        return INVALID(error, "%s is in an image, or another object that is no buffer", o->name);
    TRY(opencl_status(code, "clGetMemObjectInfo", error));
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

/* Kernels keep long sums in their outputs, unless one may not be read or lies where an input does. */
static clattn_status find_output_use(const call *c, launch_args *args, clattn_error *error) {
    const operand *const end = c->operands + TENSOR_COUNT;
    for (const operand *o = c->operands; o < end; o++) {
        if (!o->written || !o->buffer)
            continue;
        cl_mem_flags flags = 0;
        TRY(OPENCL(error, clGetMemObjectInfo, o->buffer, CL_MEM_FLAGS, sizeof flags, &flags, NULL));
        args->outputs_only_written |= (flags & CL_MEM_WRITE_ONLY) != 0;
        for (const operand *input = c->operands; input < end; input++)
            args->outputs_only_written |=
                !input->written && input->buffer == o->buffer && input->offset == o->offset;
    }
    return CLATTN_OK;
}

clattn_status bind_call(cl_kernel kernel, signature takes, const call *c, const tile_grid *grid,
                        clattn_error *error) {
    launch_args args = c->args;
    args.grid = *grid;
    TRY(find_output_use(c, &args, error));
    cl_uint place = 0;
    for (int n = 0; n < OPERAND_COUNT; n++) {
        if (!(takes >> n & 1))
            continue;
        const operand *o = &c->operands[n];
        args.offsets[place] = o->offset;
        if (n < TENSOR_COUNT)
            memcpy(&args.strides[place], o->strides, sizeof args.strides[place]);
        TRY(OPENCL(error, clSetKernelArg, kernel, 1 + place, sizeof(cl_mem), &o->buffer));
        place++;
    }
    return OPENCL(error, clSetKernelArg, kernel, 0, sizeof args, &args);
}

clattn_status enqueue_slice(const chain *ch, cl_kernel kernel, const call *c, const tile_grid *grid,
                            const schedule *s, uint32_t groups, cl_event *event, clattn_error *error) {
    const size_t local = (size_t)s->items, global = local * groups;
    TRY(bind_call(kernel, s->signature, c, grid, error));
    return OPENCL(error, clEnqueueNDRangeKernel, ch->queue, kernel, 1, NULL, &global, &local, ch->wait_count,
                  ch->wait_list, event);
}
