/* Linked into the command line, it makes the driver behave as others do. The variable ODDITY is one of:
 *
 *   a wrapped function's name   its command ends in an error, which only the event shows, as on ROCm
 *   early_finish                clFinish does not wait, and asking after an unfinished command is an error
 *   small_groups                the device is a small GPU, whose kernels take fewer work-items than it does
 */
#include <clattn/clattn.h>
#include <stdlib.h>
#include <string.h>

enum { KERNEL_GROUP_LIMIT = 48, BUFFER_LIMIT = 16 << 20 };

static bool is_odd(const char *oddity) {
    const char *chosen = getenv("ODDITY");
    return chosen && strcmp(chosen, oddity) == 0;
}

static void spoil(const char *function, cl_event *event) {
    if (!is_odd(function) || !event)
        return;
    cl_context context;
    clGetEventInfo(*event, CL_EVENT_CONTEXT, sizeof(cl_context), &context, NULL);
    clWaitForEvents(1, event);
    clReleaseEvent(*event);
    *event = clCreateUserEvent(context, NULL);
    clSetUserEventStatus(*event, CL_MEM_OBJECT_ALLOCATION_FAILURE);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#define WRAPPED(name) __typeof__(name) __real_##name, __wrap_##name
WRAPPED(clattn_forward);
WRAPPED(clattn_backward);
WRAPPED(clattn_summarise);
WRAPPED(clEnqueueWriteBuffer);
WRAPPED(clEnqueueNDRangeKernel);
WRAPPED(clFinish);
WRAPPED(clGetDeviceInfo);
WRAPPED(clGetEventInfo);
WRAPPED(clGetKernelWorkGroupInfo);

clattn_status __wrap_clattn_forward(clattn_plan *plan, const clattn_args *args, const clattn_launch *launch,
                                    clattn_error *error) {
    const clattn_status status = __real_clattn_forward(plan, args, launch, error);
    spoil("clattn_forward", launch->done);
    return status;
}

clattn_status __wrap_clattn_backward(clattn_plan *plan, const clattn_args *args,
                                     const clattn_gradients *gradients, const clattn_launch *launch,
                                     clattn_error *error) {
    const clattn_status status = __real_clattn_backward(plan, args, gradients, launch, error);
    spoil("clattn_backward", launch->done);
    return status;
}

clattn_status __wrap_clattn_summarise(clattn_plan *plan, const clattn_args *args, const clattn_launch *launch,
                                      clattn_error *error) {
    const clattn_status status = __real_clattn_summarise(plan, args, launch, error);
    spoil("clattn_summarise", launch->done);
    return status;
}

cl_int __wrap_clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                                   size_t bytes, const void *contents, cl_uint waits,
                                   const cl_event *wait_list, cl_event *event) {
    const cl_int code =
        __real_clEnqueueWriteBuffer(queue, buffer, blocks, offset, bytes, contents, waits, wait_list, event);
    spoil("clEnqueueWriteBuffer", event);
    return code;
}

cl_int __wrap_clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes,
                                     const size_t *offset, const size_t *items, const size_t *group,
                                     cl_uint waits, const cl_event *wait_list, cl_event *event) {
    if (is_odd("small_groups") && *group != KERNEL_GROUP_LIMIT)
        return CL_INVALID_WORK_GROUP_SIZE;
    const cl_int code =
        __real_clEnqueueNDRangeKernel(queue, kernel, axes, offset, items, group, waits, wait_list, event);
    spoil("clEnqueueNDRangeKernel", event);
    return code;
}

cl_int __wrap_clFinish(cl_command_queue queue) {
    return is_odd("early_finish") ? clFlush(queue) : __real_clFinish(queue);
}

cl_int __wrap_clGetEventInfo(cl_event event, cl_event_info what, size_t bytes, void *value, size_t *written) {
    const cl_int code = __real_clGetEventInfo(event, what, bytes, value, written);
    const bool early =
        is_odd("early_finish") && what == CL_EVENT_COMMAND_EXECUTION_STATUS && *(cl_int *)value > CL_COMPLETE;
    return early ? CL_INVALID_OPERATION : code;
}

cl_int __wrap_clGetDeviceInfo(cl_device_id id, cl_device_info what, size_t bytes, void *value,
                              size_t *written) {
    const cl_int code = __real_clGetDeviceInfo(id, what, bytes, value, written);
    if (is_odd("small_groups") && what == CL_DEVICE_TYPE)
        *(cl_device_type *)value = CL_DEVICE_TYPE_GPU;
    if (is_odd("small_groups") && what == CL_DEVICE_MAX_MEM_ALLOC_SIZE)
        *(cl_ulong *)value = BUFFER_LIMIT;
    return code;
}

cl_int __wrap_clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id id, cl_kernel_work_group_info what,
                                       size_t bytes, void *value, size_t *written) {
    const cl_int code = __real_clGetKernelWorkGroupInfo(kernel, id, what, bytes, value, written);
    if (is_odd("small_groups") && what == CL_KERNEL_WORK_GROUP_SIZE)
        *(size_t *)value = KERNEL_GROUP_LIMIT;
    return code;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
