/* Stands between the library and every function of OpenCL and libc that may fail. */
#include "embedding/support/builds.h"
#include "embedding/support/watch.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Opens a wrapper's definition, and has the compiler check its parameters. */
#define WRAP(type, name)                                                                                     \
    __typeof__(name) __wrap_##name;                                                                          \
    type __wrap_##name

static const char *wrapped(const char *wrapper) {
    return wrapper + strlen("__wrap_");
}

static void *holding(void *thing, const char *wrapper) {
    if (thing)
        hold((uintptr_t)thing, wrapped(wrapper));
    return thing;
}

static bool goes_ahead(const char *wrapper, cl_int *code) {
    *code = interfere(wrapped(wrapper));
    return *code == CL_SUCCESS;
}

static cl_int enqueued(cl_int code, const cl_event *event, const char *wrapper) {
    if (code == CL_SUCCESS && event)
        holding(*event, wrapper);
    return code;
}

static cl_int retained(cl_int code, void *object, const char *wrapper) {
    holding(code == CL_SUCCESS ? object : NULL, wrapper);
    return code;
}

/* Nobody could mend a failure to let go or to wait, so such a call takes effect before it reports one. */
static cl_int afterwards(cl_int code, const char *wrapper) {
    return code == CL_SUCCESS ? interfere(wrapped(wrapper)) : code;
}

/* The bodies of wrappers, by the way in which a function reports failure. */
#define RETURN_CODE(call)                                                                                    \
    cl_int code;                                                                                             \
    return goes_ahead(__func__, &code) ? (call) : code
#define RETURN_OBJECT(call) return goes_ahead(__func__, code) ? holding(call, __func__) : NULL
#define RETURN_MEMORY(call) return interfere(wrapped(__func__)) ? NULL : holding(call, __func__)
#define RETURN_NUMBER(call) return (interfere(wrapped(__func__)) ? -1 : (call))

#define WRAP_QUERY(name, type, object)                                                                       \
    WRAP(cl_int, name)(type handle, cl_uint what, size_t size, void *value, size_t *needed) {                \
        RETURN_CODE(name(object, what, size, value, needed));                                                \
    }

#define WRAP_RETAIN(name, type)                                                                              \
    WRAP(cl_int, name)(type handle) {                                                                        \
        RETURN_CODE(retained(name(handle), handle, __func__));                                               \
    }

#define WRAP_RELEASE(name, type)                                                                             \
    WRAP(cl_int, name)(type handle) {                                                                        \
        let_go((uintptr_t)handle, #name);                                                                    \
        return afterwards(name(handle), __func__);                                                           \
    }

/* The last parameters of every command. */
#define WAITS cl_uint count, const cl_event *waits, cl_event *event
#define RETURN_ENQUEUED(name, ...)                                                                           \
    RETURN_CODE(enqueued(name(__VA_ARGS__, count, waits, event), event, __func__))

WRAP_QUERY(clGetCommandQueueInfo, cl_command_queue, handle)
WRAP_QUERY(clGetEventInfo, cl_event, handle)
WRAP_QUERY(clGetMemObjectInfo, cl_mem, handle)
WRAP_QUERY(clGetProgramInfo, cl_program, built(handle))

WRAP_RETAIN(clRetainContext, cl_context)
WRAP_RETAIN(clRetainDevice, cl_device_id)
WRAP_RETAIN(clRetainEvent, cl_event)

WRAP_RELEASE(clReleaseCommandQueue, cl_command_queue)
WRAP_RELEASE(clReleaseContext, cl_context)
WRAP_RELEASE(clReleaseDevice, cl_device_id)
WRAP_RELEASE(clReleaseEvent, cl_event)
WRAP_RELEASE(clReleaseKernel, cl_kernel)
WRAP_RELEASE(clReleaseMemObject, cl_mem)
WRAP_RELEASE(clReleaseProgram, cl_program)

WRAP(cl_int, clGetPlatformIDs)(cl_uint capacity, cl_platform_id *ids, cl_uint *count) {
    RETURN_CODE(clGetPlatformIDs(capacity, ids, count));
}

WRAP(cl_int, clGetPlatformInfo)
(cl_platform_id platform, cl_platform_info what, size_t size, void *value, size_t *needed) {
    const bool lies = disguise == OF_ANOTHER_DRIVER && what == CL_PLATFORM_NAME;
    if (lies)
        snprintf(value, size, "Another driver");
    RETURN_CODE(lies ? CL_SUCCESS : clGetPlatformInfo(platform, what, size, value, needed));
}

WRAP(cl_int, clGetDeviceIDs)
(cl_platform_id platform, cl_device_type type, cl_uint capacity, cl_device_id *ids, cl_uint *count) {
    RETURN_CODE(clGetDeviceIDs(platform, type, capacity, ids, count));
}

WRAP(cl_int, clGetDeviceInfo)
(cl_device_id id, cl_device_info what, size_t size, void *value, size_t *needed) {
    const bool lies = disguise == WITH_ITS_OWN_MEMORY && what == CL_DEVICE_HOST_UNIFIED_MEMORY;
    if (lies)
        *(cl_bool *)value = CL_FALSE;
    RETURN_CODE(lies ? CL_SUCCESS : clGetDeviceInfo(id, what, size, value, needed));
}

WRAP(cl_context, clCreateContext)
(const cl_context_properties *properties, cl_uint count, const cl_device_id *ids,
 void (*notify)(const char *, const void *, size_t, void *), void *user, cl_int *code) {
    RETURN_OBJECT(clCreateContext(properties, count, ids, notify, user, code));
}

WRAP(cl_command_queue, clCreateCommandQueue)
(cl_context context, cl_device_id id, cl_command_queue_properties properties, cl_int *code) {
    RETURN_OBJECT(clCreateCommandQueue(context, id, properties, code));
}

WRAP(cl_mem, clCreateBuffer)(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *code) {
    RETURN_OBJECT(clCreateBuffer(context, flags, size, host, code));
}

WRAP(cl_program, clCreateProgramWithSource)
(cl_context context, cl_uint count, const char **parts, const size_t *lengths, cl_int *code) {
    RETURN_OBJECT(clCreateProgramWithSource(context, count, parts, lengths, code));
}

WRAP(cl_program, clCreateProgramWithBinary)
(cl_context context, cl_uint count, const cl_device_id *ids, const size_t *sizes,
 const unsigned char **binaries, cl_int *verdicts, cl_int *code) {
    RETURN_OBJECT(clCreateProgramWithBinary(context, count, ids, sizes, binaries, verdicts, code));
}

WRAP(cl_int, clBuildProgram)
(cl_program program, cl_uint count, const cl_device_id *ids, const char *options,
 void (*notify)(cl_program, void *), void *user) {
    RETURN_CODE(build_once(program, ids[0], options));
}

WRAP(cl_int, clGetProgramBuildInfo)
(cl_program program, cl_device_id id, cl_program_build_info what, size_t size, void *value, size_t *needed) {
    RETURN_CODE(clGetProgramBuildInfo(built(program), id, what, size, value, needed));
}

WRAP(cl_kernel, clCreateKernel)(cl_program program, const char *name, cl_int *code) {
    RETURN_OBJECT(clCreateKernel(built(program), name, code));
}

WRAP(cl_int, clGetKernelWorkGroupInfo)
(cl_kernel kernel, cl_device_id id, cl_kernel_work_group_info what, size_t size, void *value,
 size_t *needed) {
    RETURN_CODE(clGetKernelWorkGroupInfo(kernel, id, what, size, value, needed));
}

WRAP(cl_int, clSetKernelArg)(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
    RETURN_CODE(clSetKernelArg(kernel, index, size, value));
}

WRAP(cl_int, clEnqueueNDRangeKernel)
(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t *offsets, const size_t *global,
 const size_t *local, WAITS) {
    RETURN_ENQUEUED(clEnqueueNDRangeKernel, queue, kernel, axes, offsets, global, local);
}

WRAP(cl_int, clEnqueueMarkerWithWaitList)(cl_command_queue queue, WAITS) {
    RETURN_ENQUEUED(clEnqueueMarkerWithWaitList, queue);
}

WRAP(cl_int, clEnqueueFillBuffer)
(cl_command_queue queue, cl_mem buffer, const void *pattern, size_t pattern_size, size_t offset, size_t size,
 WAITS) {
    RETURN_ENQUEUED(clEnqueueFillBuffer, queue, buffer, pattern, pattern_size, offset, size);
}

WRAP(cl_int, clEnqueueWriteBuffer)
(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t size, const void *host, WAITS) {
    RETURN_ENQUEUED(clEnqueueWriteBuffer, queue, buffer, blocks, offset, size, host);
}

WRAP(cl_int, clEnqueueReadBuffer)
(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t size, void *host, WAITS) {
    RETURN_ENQUEUED(clEnqueueReadBuffer, queue, buffer, blocks, offset, size, host);
}

WRAP(cl_int, clEnqueueReadBufferRect)
(cl_command_queue queue, cl_mem buffer, cl_bool blocks, const size_t *from, const size_t *to,
 const size_t *extent, size_t row_pitch, size_t slice_pitch, size_t host_row_pitch, size_t host_slice_pitch,
 void *host, WAITS) {
    RETURN_ENQUEUED(clEnqueueReadBufferRect, queue, buffer, blocks, from, to, extent, row_pitch, slice_pitch,
                    host_row_pitch, host_slice_pitch, host);
}

WRAP(cl_int, clEnqueueCopyBufferRect)
(cl_command_queue queue, cl_mem from, cl_mem to, const size_t *from_origin, const size_t *to_origin,
 const size_t *extent, size_t from_row, size_t from_slice, size_t to_row, size_t to_slice, WAITS) {
    RETURN_ENQUEUED(clEnqueueCopyBufferRect, queue, from, to, from_origin, to_origin, extent, from_row,
                    from_slice, to_row, to_slice);
}

WRAP(void *, clEnqueueMapBuffer)
(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags, size_t offset, size_t size, WAITS,
 cl_int *code) {
    if (!goes_ahead(__func__, code))
        return NULL;
    void *mapped = clEnqueueMapBuffer(queue, buffer, blocks, flags, offset, size, count, waits, event, code);
    enqueued(*code, event, __func__);
    return holding(mapped, __func__);
}

WRAP(cl_int, clEnqueueUnmapMemObject)(cl_command_queue queue, cl_mem buffer, void *mapped, WAITS) {
    let_go((uintptr_t)mapped, wrapped(__func__));
    const cl_int failure = interfere(wrapped(__func__));
    const cl_int code = clEnqueueUnmapMemObject(queue, buffer, mapped, count, waits, failure ? NULL : event);
    return failure ? failure : enqueued(code, event, __func__);
}

WRAP(cl_int, clFlush)(cl_command_queue queue) {
    RETURN_CODE(clFlush(queue));
}

WRAP(cl_int, clWaitForEvents)(cl_uint count, const cl_event *events) {
    return afterwards(clWaitForEvents(count, events), __func__);
}

WRAP(cl_int, clFinish)(cl_command_queue queue) {
    return afterwards(clFinish(queue), __func__);
}

WRAP(void *, malloc)(size_t size) {
    RETURN_MEMORY(malloc(size));
}

WRAP(void *, calloc)(size_t count, size_t size) {
    RETURN_MEMORY(calloc(count, size));
}

WRAP(char *, strdup)(const char *text) {
    RETURN_MEMORY(strdup(text));
}

WRAP(void, free)(void *memory) {
    if (memory)
        let_go((uintptr_t)memory, "free");
    free(memory);
}

/* A file's first write takes half of its bytes, so that a fault can strike in the middle. */
static bool is_first_write;

WRAP(int, open)(const char *path, int flags, ...) {
    va_list values;
    va_start(values, flags);
    const mode_t mode = flags & O_CREAT ? va_arg(values, mode_t) : 0;
    va_end(values);
    const int file = interfere("open") ? -1 : open(path, flags, mode);
    if (file >= 0)
        hold((uintptr_t)file, "open");
    is_first_write = true;
    return file;
}

WRAP(int, close)(int file) {
    let_go((uintptr_t)file, "close");
    return afterwards(close(file), __func__) ? -1 : 0;
}

WRAP(ssize_t, write)(int file, const void *bytes, size_t count) {
    count -= is_first_write ? count / 2 : 0;
    is_first_write = false;
    RETURN_NUMBER(write(file, bytes, count));
}

WRAP(ssize_t, read)(int file, void *bytes, size_t count) {
    RETURN_NUMBER(read(file, bytes, count));
}

WRAP(int, fstat)(int file, struct stat *status) {
    RETURN_NUMBER(fstat(file, status));
}

WRAP(int, fsync)(int file) {
    RETURN_NUMBER(fsync(file));
}

WRAP(int, flock)(int file, int operation) {
    RETURN_NUMBER(flock(file, operation));
}

WRAP(int, faccessat)(int folder, const char *path, int mode, int flags) {
    RETURN_NUMBER(faccessat(folder, path, mode, flags));
}

WRAP(int, mkdir)(const char *path, mode_t mode) {
    RETURN_NUMBER(mkdir(path, mode));
}

WRAP(int, rename)(const char *from, const char *to) {
    RETURN_NUMBER(rename(from, to));
}

WRAP(int, unlink)(const char *path) {
    RETURN_NUMBER(unlink(path));
}
