#include "device/probe.h"

#include "device/events.h"
#include "host/os/os.h"

size_t probe_largest_group(const clattn_device_info *info) {
    if (info->kind == CLATTN_CPU)
        return 1;
    return info->max_group_size < 256 ? (size_t)info->max_group_size : 256;
}

static void release_program(void *program) {
    clReleaseProgram(program);
}

static void release_kernel(void *kernel) {
    clReleaseKernel(kernel);
}

static void release_buffer(void *buffer) {
    clReleaseMemObject(buffer);
}

bool probe_build(const engine *on, const char *source, const char *options, cl_program *program, scope *owner,
                 clattn_error *error) {
    cl_device_id id = clattn_device_id(on->device);
    cl_int code;
    *program = clCreateProgramWithSource(clattn_device_context(on->device), 1, &source, NULL, &code);
    return opencl_ok(code, "clCreateProgramWithSource", error) &&
           scope_defer(owner, release_program, *program, error) &&
           opencl_ok(clBuildProgram(*program, 1, &id, options, NULL, NULL), "clBuildProgram", error);
}

bool probe_create(const engine *on, cl_program program, const char *name, probe *made, scope *owner,
                  clattn_error *error) {
    cl_int code;
    *made = (probe){.queue = clattn_device_queue(on->device), .kernel = clCreateKernel(program, name, &code)};
    if (!opencl_ok(code, "clCreateKernel", error) || !scope_defer(owner, release_kernel, made->kernel, error))
        return false;
    size_t own_limit = 0;
    code = clGetKernelWorkGroupInfo(made->kernel, clattn_device_id(on->device), CL_KERNEL_WORK_GROUP_SIZE,
                                    sizeof own_limit, &own_limit, NULL);
    made->group = probe_largest_group(&on->info);
    if (own_limit > 0 && own_limit < made->group)
        made->group = own_limit;
    return opencl_ok(code, "clGetKernelWorkGroupInfo", error);
}

bool probe_buffer(const engine *on, size_t bytes, void *contents, cl_mem *buffer, scope *owner,
                  clattn_error *error) {
    const cl_mem_flags flags = contents ? CL_MEM_COPY_HOST_PTR : CL_MEM_READ_WRITE;
    cl_int code;
    *buffer = clCreateBuffer(clattn_device_context(on->device), flags, bytes, contents, &code);
    return opencl_ok(code, "clCreateBuffer", error) && scope_defer(owner, release_buffer, *buffer, error);
}

bool probe_set(const probe *kernel, cl_uint index, size_t size, const void *value, clattn_error *error) {
    return opencl_ok(clSetKernelArg(kernel->kernel, index, size, value), "clSetKernelArg", error);
}

bool probe_time(const probe *kernel, size_t items, double *seconds, clattn_error *error) {
    const double start = os_seconds();
    cl_event launched = NULL;
    const bool done = opencl_ok(clEnqueueNDRangeKernel(kernel->queue, kernel->kernel, 1, NULL, &items,
                                                       &kernel->group, 0, NULL, &launched),
                                "clEnqueueNDRangeKernel", error) &&
                      finish_events(kernel->queue, &launched, 1, error);
    *seconds = os_seconds() - start;
    return done;
}
