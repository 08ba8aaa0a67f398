/* The calls that go to a driver. `slot` is the call's place in the driver's dispatch table, and `object` the
 * argument that leads to that table. Whoever includes this file defines
 *
 *     FOR_STATUS(slot, name, object, parameters, arguments)          for a call that returns a status
 *     FOR_OBJECT(slot, type, name, object, parameters, arguments)    for one that returns what it makes
 */

/* clang-format off */
FOR_STATUS(1, clGetPlatformInfo, platform,
    (cl_platform_id platform, cl_uint query, size_t capacity, void *value, size_t *needed),
    (platform, query, capacity, value, needed))
FOR_STATUS(2, clGetDeviceIDs, platform,
    (cl_platform_id platform, cl_device_type type, cl_uint capacity, cl_device_id *ids, cl_uint *count),
    (platform, type, capacity, ids, count))
FOR_STATUS(3, clGetDeviceInfo, device,
    (cl_device_id device, cl_uint query, size_t capacity, void *value, size_t *needed),
    (device, query, capacity, value, needed))
FOR_OBJECT(4, cl_context, clCreateContext, devices[0],
    (const cl_context_properties *properties, cl_uint count, const cl_device_id *devices,
     void (*notify)(const char *, const void *, size_t, void *), void *user, cl_int *status),
    (properties, count, devices, notify, user, status))
FOR_STATUS(6, clRetainContext, context, (cl_context context), (context))
FOR_STATUS(7, clReleaseContext, context, (cl_context context), (context))
FOR_OBJECT(9, cl_command_queue, clCreateCommandQueue, context,
    (cl_context context, cl_device_id device, cl_ulong properties, cl_int *status),
    (context, device, properties, status))
FOR_STATUS(10, clRetainCommandQueue, queue, (cl_command_queue queue), (queue))
FOR_STATUS(11, clReleaseCommandQueue, queue, (cl_command_queue queue), (queue))
FOR_STATUS(12, clGetCommandQueueInfo, queue,
    (cl_command_queue queue, cl_uint query, size_t capacity, void *value, size_t *needed),
    (queue, query, capacity, value, needed))
FOR_OBJECT(14, cl_mem, clCreateBuffer, context,
    (cl_context context, cl_mem_flags flags, size_t bytes, void *host, cl_int *status),
    (context, flags, bytes, host, status))
FOR_STATUS(17, clRetainMemObject, buffer, (cl_mem buffer), (buffer))
FOR_STATUS(18, clReleaseMemObject, buffer, (cl_mem buffer), (buffer))
FOR_STATUS(20, clGetMemObjectInfo, buffer,
    (cl_mem buffer, cl_uint query, size_t capacity, void *value, size_t *needed),
    (buffer, query, capacity, value, needed))
FOR_OBJECT(26, cl_program, clCreateProgramWithSource, context,
    (cl_context context, cl_uint count, const char **parts, const size_t *lengths, cl_int *status),
    (context, count, parts, lengths, status))
FOR_OBJECT(27, cl_program, clCreateProgramWithBinary, context,
    (cl_context context, cl_uint count, const cl_device_id *devices, const size_t *lengths,
     const unsigned char **binaries, cl_int *statuses, cl_int *status),
    (context, count, devices, lengths, binaries, statuses, status))
FOR_STATUS(29, clReleaseProgram, program, (cl_program program), (program))
FOR_STATUS(30, clBuildProgram, program,
    (cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
     void (*notify)(cl_program, void *), void *user),
    (program, count, devices, options, notify, user))
FOR_STATUS(32, clGetProgramInfo, program,
    (cl_program program, cl_uint query, size_t capacity, void *value, size_t *needed),
    (program, query, capacity, value, needed))
FOR_STATUS(33, clGetProgramBuildInfo, program,
    (cl_program program, cl_device_id device, cl_uint query, size_t capacity, void *value, size_t *needed),
    (program, device, query, capacity, value, needed))
FOR_OBJECT(34, cl_kernel, clCreateKernel, program,
    (cl_program program, const char *name, cl_int *status),
    (program, name, status))
FOR_STATUS(37, clReleaseKernel, kernel, (cl_kernel kernel), (kernel))
FOR_STATUS(38, clSetKernelArg, kernel,
    (cl_kernel kernel, cl_uint index, size_t bytes, const void *value),
    (kernel, index, bytes, value))
FOR_STATUS(40, clGetKernelWorkGroupInfo, kernel,
    (cl_kernel kernel, cl_device_id device, cl_uint query, size_t capacity, void *value, size_t *needed),
    (kernel, device, query, capacity, value, needed))
FOR_STATUS(41, clWaitForEvents, events[0], (cl_uint count, const cl_event *events), (count, events))
FOR_STATUS(42, clGetEventInfo, event,
    (cl_event event, cl_uint query, size_t capacity, void *value, size_t *needed),
    (event, query, capacity, value, needed))
FOR_STATUS(43, clRetainEvent, event, (cl_event event), (event))
FOR_STATUS(44, clReleaseEvent, event, (cl_event event), (event))
FOR_STATUS(46, clFlush, queue, (cl_command_queue queue), (queue))
FOR_STATUS(47, clFinish, queue, (cl_command_queue queue), (queue))
FOR_STATUS(48, clEnqueueReadBuffer, queue,
    (cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t bytes, void *host,
     cl_uint waits, const cl_event *wait_list, cl_event *event),
    (queue, buffer, blocks, offset, bytes, host, waits, wait_list, event))
FOR_STATUS(49, clEnqueueWriteBuffer, queue,
    (cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t bytes, const void *host,
     cl_uint waits, const cl_event *wait_list, cl_event *event),
    (queue, buffer, blocks, offset, bytes, host, waits, wait_list, event))
FOR_OBJECT(56, void *, clEnqueueMapBuffer, queue,
    (cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_ulong flags, size_t offset, size_t bytes,
     cl_uint waits, const cl_event *wait_list, cl_event *event, cl_int *status),
    (queue, buffer, blocks, flags, offset, bytes, waits, wait_list, event, status))
FOR_STATUS(58, clEnqueueUnmapMemObject, queue,
    (cl_command_queue queue, cl_mem buffer, void *mapped, cl_uint waits, const cl_event *wait_list,
     cl_event *event),
    (queue, buffer, mapped, waits, wait_list, event))
FOR_STATUS(59, clEnqueueNDRangeKernel, queue,
    (cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t *offset, const size_t *items,
     const size_t *group, cl_uint waits, const cl_event *wait_list, cl_event *event),
    (queue, kernel, axes, offset, items, group, waits, wait_list, event))
FOR_STATUS(86, clEnqueueReadBufferRect, queue,
    (cl_command_queue queue, cl_mem buffer, cl_bool blocks, const size_t *origin, const size_t *host_origin,
     const size_t *region, size_t row, size_t slice, size_t host_row, size_t host_slice, void *host,
     cl_uint waits, const cl_event *wait_list, cl_event *event),
    (queue, buffer, blocks, origin, host_origin, region, row, slice, host_row, host_slice, host, waits,
     wait_list, event))
FOR_STATUS(88, clEnqueueCopyBufferRect, queue,
    (cl_command_queue queue, cl_mem from, cl_mem to, const size_t *from_origin, const size_t *to_origin,
     const size_t *region, size_t from_row, size_t from_slice, size_t to_row, size_t to_slice,
     cl_uint waits, const cl_event *wait_list, cl_event *event),
    (queue, from, to, from_origin, to_origin, region, from_row, from_slice, to_row, to_slice, waits,
     wait_list, event))
FOR_STATUS(94, clRetainDevice, device, (cl_device_id device), (device))
FOR_STATUS(95, clReleaseDevice, device, (cl_device_id device), (device))
FOR_STATUS(102, clEnqueueFillBuffer, queue,
    (cl_command_queue queue, cl_mem buffer, const void *pattern, size_t pattern_bytes, size_t offset,
     size_t bytes, cl_uint waits, const cl_event *wait_list, cl_event *event),
    (queue, buffer, pattern, pattern_bytes, offset, bytes, waits, wait_list, event))
FOR_STATUS(105, clEnqueueMarkerWithWaitList, queue,
    (cl_command_queue queue, cl_uint waits, const cl_event *wait_list, cl_event *event),
    (queue, waits, wait_list, event))
FOR_STATUS(106, clEnqueueBarrierWithWaitList, queue,
    (cl_command_queue queue, cl_uint waits, const cl_event *wait_list, cl_event *event),
    (queue, waits, wait_list, event))
/* clang-format on */

#undef FOR_STATUS
#undef FOR_OBJECT
