/* Under LD_PRELOAD, counts the bytes that a discrete GPU would be sent or asked for, and the launches. A test
 * reads the two variables, or finds them at exit in the file that TRANSFER_REPORT names. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): for RTLD_NEXT */
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define EXPORTED __attribute__((visibility("default")))
#define REAL(name) (__extension__(__typeof__(&(name))) dlsym(RTLD_NEXT, #name))

EXPORTED _Atomic size_t transferred_bytes, launches;

EXPORTED cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host_ptr,
                               cl_int *errcode_ret) {
    transferred_bytes += host_ptr ? size : 0;
    return REAL(clCreateBuffer)(context, flags, size, host_ptr, errcode_ret);
}

EXPORTED cl_int clEnqueueWriteBuffer(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_write,
                                     size_t offset, size_t size, const void *ptr,
                                     cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                                     cl_event *event) {
    transferred_bytes += size;
    return REAL(clEnqueueWriteBuffer)(command_queue, buffer, blocking_write, offset, size, ptr,
                                      num_events_in_wait_list, event_wait_list, event);
}

EXPORTED cl_int clEnqueueReadBuffer(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_read,
                                    size_t offset, size_t size, void *ptr, cl_uint num_events_in_wait_list,
                                    const cl_event *event_wait_list, cl_event *event) {
    transferred_bytes += size;
    return REAL(clEnqueueReadBuffer)(command_queue, buffer, blocking_read, offset, size, ptr,
                                     num_events_in_wait_list, event_wait_list, event);
}

EXPORTED cl_int clEnqueueNDRangeKernel(cl_command_queue command_queue, cl_kernel kernel, cl_uint work_dim,
                                       const size_t *global_work_offset, const size_t *global_work_size,
                                       const size_t *local_work_size, cl_uint num_events_in_wait_list,
                                       const cl_event *event_wait_list, cl_event *event) {
    launches++;
    return REAL(clEnqueueNDRangeKernel)(command_queue, kernel, work_dim, global_work_offset, global_work_size,
                                        local_work_size, num_events_in_wait_list, event_wait_list, event);
}

__attribute__((destructor)) static void report(void) {
    const char *path = getenv("TRANSFER_REPORT");
    FILE *file = path && launches ? fopen(path, "w") : NULL; /* PoCL's linker inherits this library */
    if (file) {
        (void)fprintf(file, "%zu %zu\n", (size_t)transferred_bytes, (size_t)launches);
        (void)fclose(file);
    }
}
