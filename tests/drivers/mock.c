#include "drivers/mock.h"

#include "harness/checks.h"

#include <string.h>

habits mock;
observations seen;

/* The mock holds a reference to each of these, so that no other event takes its address. */
static cl_event failed;
static cl_event in_flight[1 << 16]; /* the launches that nobody has waited for, oldest first */
static int in_flight_count;

#define WRAP(type, name)                                                                                     \
    __typeof__(name) __real_##name, __wrap_##name;                                                           \
    type __wrap_##name

/* The last parameters of every command. */
#define WAITS cl_uint count, const cl_event *waits, cl_event *event

static void land(int launches) {
    for (int n = 0; n < launches; n++)
        clReleaseEvent(in_flight[n]);
    in_flight_count -= launches;
    memmove(in_flight, in_flight + launches, (size_t)in_flight_count * sizeof(cl_event));
}

int reset_mock(void **state) {
    mock = (habits){0};
    seen = (observations){0};
    land(in_flight_count);
    return 0;
}

static cl_int answer(const void *answer, size_t bytes, size_t capacity, void *value, size_t *needed) {
    if (needed)
        *needed = bytes;
    if (value && capacity < bytes)
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, answer, bytes);
    return CL_SUCCESS;
}

WRAP(cl_int, clGetDeviceInfo)
(cl_device_id id, cl_device_info what, size_t size, void *value, size_t *needed) {
    if (what == mock.refused_query)
        return CL_INVALID_VALUE;
    if (what == CL_DEVICE_TYPE && mock.type)
        return answer(&mock.type, sizeof mock.type, size, value, needed);
    const char *text = what == CL_DEVICE_VENDOR       ? mock.vendor
                       : what == CL_DEVICE_NAME       ? mock.name
                       : what == CL_DRIVER_VERSION    ? mock.driver
                       : what == CL_DEVICE_EXTENSIONS ? mock.extensions
                                                      : NULL;
    if (text)
        return answer(text, strlen(text) + 1, size, value, needed);
    if (what == CL_DEVICE_MAX_COMPUTE_UNITS && mock.compute_units)
        return answer(&mock.compute_units, sizeof mock.compute_units, size, value, needed);
    if (what == CL_DEVICE_HOST_UNIFIED_MEMORY && mock.has_own_memory)
        return answer(&(cl_bool){CL_FALSE}, sizeof(cl_bool), size, value, needed);
    return __real_clGetDeviceInfo(id, what, size, value, needed);
}

WRAP(cl_program, clCreateProgramWithSource)
(cl_context context, cl_uint count, const char **parts, const size_t *lengths, cl_int *code) {
    seen.builds++;
    return __real_clCreateProgramWithSource(context, count, parts, lengths, code);
}

WRAP(cl_int, clGetKernelWorkGroupInfo)
(cl_kernel kernel, cl_device_id id, cl_kernel_work_group_info what, size_t size, void *value,
 size_t *needed) {
    if (what == CL_KERNEL_WORK_GROUP_SIZE && mock.kernel_limit)
        return answer(&mock.kernel_limit, sizeof mock.kernel_limit, size, value, needed);
    return __real_clGetKernelWorkGroupInfo(kernel, id, what, size, value, needed);
}

WRAP(cl_mem, clCreateBuffer)(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *code) {
    if (flags & CL_MEM_USE_HOST_PTR) {
        if (mock.refuses_read_only_memory && flags & CL_MEM_READ_ONLY) {
            *code = CL_MEM_OBJECT_ALLOCATION_FAILURE;
            return NULL;
        }
        seen.buffers_in_place++;
        seen.unaligned_in_place += ((uintptr_t)host | size) % 64 != 0;
    }
    return __real_clCreateBuffer(context, flags, size, host, code);
}

static bool is_due_to_fail(void) {
    seen.commands++;
    return mock.failing_command > 0 && --mock.failing_command == 0;
}

static cl_int mark_as_failed(cl_int code, const cl_event *event) {
    if (failed)
        clReleaseEvent(failed);
    failed = event ? *event : NULL;
    return failed ? clRetainEvent(failed) : code;
}

#define RETURN_COMMAND(name, ...)                                                                            \
    return is_due_to_fail() ? mark_as_failed(clEnqueueMarkerWithWaitList(queue, count, waits, event), event) \
                            : __real_##name(queue, __VA_ARGS__, count, waits, event)

static cl_int launch(cl_command_queue queue, cl_kernel kernel, const size_t *global, const size_t *local,
                     WAITS) {
    if (mock.skips_kernels)
        return clEnqueueMarkerWithWaitList(queue, count, waits, event);
    __typeof__(clEnqueueNDRangeKernel) __real_clEnqueueNDRangeKernel;
    RETURN_COMMAND(clEnqueueNDRangeKernel, kernel, 1, NULL, global, local);
}

static int larger(int a, int b) {
    return a > b ? a : b;
}

WRAP(cl_int, clEnqueueNDRangeKernel)
(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t *offsets, const size_t *global,
 const size_t *local, WAITS) {
    if (mock.kernel_limit && *local > mock.kernel_limit)
        return CL_INVALID_WORK_GROUP_SIZE;
    assert_cl(launch(queue, kernel, global, local, count, waits, event));
    if (++seen.launches == mock.stopping_launch)
        mock.stop = 1;
    assert_true(in_flight_count < COUNT(in_flight));
    in_flight[in_flight_count++] = *event;
    static cl_kernel last;
    seen.launches_of_last_kernel = kernel == last ? seen.launches_of_last_kernel + 1 : 1;
    last = kernel;
    const size_t groups = *global / *local;
    seen.groups += groups;
    seen.most_groups = groups > seen.most_groups ? groups : seen.most_groups;
    seen.most_unflushed = larger(seen.most_unflushed, ++seen.unflushed);
    seen.most_in_flight = larger(seen.most_in_flight, in_flight_count);
    return clRetainEvent(*event);
}

WRAP(cl_int, clEnqueueFillBuffer)
(cl_command_queue queue, cl_mem buffer, const void *pattern, size_t bytes, size_t offset, size_t size,
 WAITS) {
    RETURN_COMMAND(clEnqueueFillBuffer, buffer, pattern, bytes, offset, size);
}

WRAP(cl_int, clEnqueueWriteBuffer)
(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t size, const void *host, WAITS) {
    RETURN_COMMAND(clEnqueueWriteBuffer, buffer, blocks, offset, size, host);
}

WRAP(cl_int, clEnqueueReadBuffer)
(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t size, void *host, WAITS) {
    RETURN_COMMAND(clEnqueueReadBuffer, buffer, blocks, offset, size, host);
}

WRAP(cl_int, clEnqueueReadBufferRect)
(cl_command_queue queue, cl_mem buffer, cl_bool blocks, const size_t *from, const size_t *to,
 const size_t *extent, size_t row_pitch, size_t slice_pitch, size_t host_row_pitch, size_t host_slice_pitch,
 void *host, WAITS) {
    RETURN_COMMAND(clEnqueueReadBufferRect, buffer, blocks, from, to, extent, row_pitch, slice_pitch,
                   host_row_pitch, host_slice_pitch, host);
}

WRAP(void *, clEnqueueMapBuffer)
(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags, size_t offset, size_t size, WAITS,
 cl_int *code) {
    assert_true(blocks); /* or Rusticl 22 refuses the unmapping */
    void *mapped =
        __real_clEnqueueMapBuffer(queue, buffer, blocks, flags, offset, size, count, waits, event, code);
    if (is_due_to_fail())
        *code = mark_as_failed(*code, event);
    return mapped;
}

WRAP(cl_int, clFlush)(cl_command_queue queue) {
    seen.unflushed = 0;
    return __real_clFlush(queue);
}

WRAP(cl_int, clFinish)(cl_command_queue queue) {
    seen.unflushed = 0;
    land(in_flight_count);
    return __real_clFinish(queue);
}

WRAP(cl_int, clWaitForEvents)(cl_uint count, const cl_event *events) {
    for (int n = in_flight_count - 1; n >= 0; n--)
        if (in_flight[n] == events[count - 1]) {
            land(n + 1);
            break;
        }
    return __real_clWaitForEvents(count, events);
}

WRAP(cl_int, clGetEventInfo)(cl_event event, cl_event_info what, size_t size, void *value, size_t *needed) {
    if (event == failed && what == CL_EVENT_COMMAND_EXECUTION_STATUS)
        return answer(&(cl_int){CL_OUT_OF_RESOURCES}, sizeof(cl_int), size, value, needed);
    return __real_clGetEventInfo(event, what, size, value, needed);
}
