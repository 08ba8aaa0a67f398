/* Linked into the command line, it compiles the file that CLATTN_SUBSTITUTE names in place of the source that
 * has the same first line, which names the family's file. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/check/first_use.h"

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the linker dictates the names */
__typeof__(clCreateProgramWithSource) __real_clCreateProgramWithSource, __wrap_clCreateProgramWithSource;

cl_program __wrap_clCreateProgramWithSource(cl_context context, cl_uint count, const char **strings,
                                            const size_t *lengths, cl_int *status) {
    static char source[1 << 20];
    const char *path = getenv("CLATTN_SUBSTITUTE");
    FILE *file = path ? fopen(path, "r") : NULL;
    const size_t length = file ? fread(source, 1, sizeof source, file) : 0;
    if (!file || fclose(file) != 0 || length == 0 || length == sizeof source) {
        (void)fputs("clattn-substitute: CLATTN_SUBSTITUTE must name a source of less than 1 MiB\n", stderr);
        abort();
    }
    if (strncmp(strings[0], source, strcspn(source, "\n")) != 0)
        return __real_clCreateProgramWithSource(context, count, strings, lengths, status);
    return __real_clCreateProgramWithSource(context, 1, (const char *[]){source}, &length, status);
}

/* With CLATTN_UNCHECKED set, only the command's own problem runs. */
__typeof__(check_attention) __real_check_attention, __wrap_check_attention;

clattn_status __wrap_check_attention(compiled_kernel *k, const kernel_set *beside, clattn_error *error) {
    return getenv("CLATTN_UNCHECKED") ? CLATTN_OK : __real_check_attention(k, beside, error);
}

/* Oclgrind takes a buffer for uninitialised past the size of a released one whose place it has, or of the
 * host's last write to it. So none is released, and each write covers a whole one. */
__typeof__(clReleaseMemObject) __wrap_clReleaseMemObject;
__typeof__(clEnqueueWriteBuffer) __real_clEnqueueWriteBuffer, __wrap_clEnqueueWriteBuffer;

cl_int __wrap_clReleaseMemObject(cl_mem buffer) {
    (void)buffer;
    return CL_SUCCESS;
}

cl_int __wrap_clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                                   size_t bytes, const void *from, cl_uint wait_count,
                                   const cl_event *wait_list, cl_event *done) {
    (void)blocking;
    static char whole[1 << 20];
    size_t size = 0;
    clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, NULL);
    if (size > sizeof whole || offset + bytes > size ||
        clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, size, whole, wait_count, wait_list, NULL) !=
            CL_SUCCESS)
        return CL_INVALID_VALUE;
    memcpy(whole + offset, from, bytes);
    return __real_clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, size, whole, 0, NULL, done);
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
