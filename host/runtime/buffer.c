#include "host/runtime/buffer.h"

#include <inttypes.h>

#include "cl/shared/dialect.h"
#include "host/runtime/chain.h"

clattn_status check_buffer_size(const clattn_device *device, const char *what, uint64_t bytes,
                                clattn_error *error) {
    const clattn_device_info *info = &device->target.info;
    if (bytes > info->max_buffer_bytes)
        return FAIL(error, CLATTN_TOO_LARGE,
                    "%s takes %" PRIu64 " bytes, but one buffer on %s holds at most %" PRIu64, what, bytes,
                    info->name, info->max_buffer_bytes);
    return CLATTN_OK;
}

clattn_status create_buffer(clattn_device *device, const char *what, uint64_t bytes, cl_mem *buffer,
                            clattn_error *error) {
    TRY(check_buffer_size(device, what, bytes, error));
    cl_int code = CL_SUCCESS;
    *buffer = clCreateBuffer(device->context, CL_MEM_READ_WRITE, bytes, NULL, &code);
    if (code != CL_SUCCESS) {
        empty_pool(&device->pool);
        *buffer = clCreateBuffer(device->context, CL_MEM_READ_WRITE, bytes, NULL, &code);
    }
    return opencl_status(code, "clCreateBuffer", error);
}

void release_buffer(cl_mem buffer) {
    if (buffer)
        clReleaseMemObject(buffer);
}

/* Up by at most an eighth, so that a growing sequence seldom needs a new buffer. */
static uint64_t size_class(uint64_t bytes) {
    uint64_t step = 256;
    while (step * 16 <= bytes)
        step *= 2;
    return bytes ? ROUND_UP(bytes, step) : step;
}

clattn_status acquire_buffer(clattn_device *device, uint64_t bytes, cl_mem *buffer, clattn_error *error) {
    TRY(check_buffer_size(device, "the buffer", bytes, error));
    const uint64_t most = device->target.info.max_buffer_bytes;
    bytes = size_class(bytes) < most ? size_class(bytes) : most;
    *buffer = take_idle(&device->pool, bytes);
    return *buffer ? CLATTN_OK : create_buffer(device, "the buffer", bytes, buffer, error);
}

void recycle_buffer(clattn_device *device, cl_mem buffer) {
    if (!buffer)
        return;
    /* Drivers allocate at first use, too late for the pool to make room, so it leaves them most of it. */
    const uint64_t most = device->target.info.global_bytes / 4;
    size_t bytes = 0;
    if (measure_buffer(buffer, &bytes, NULL) == CLATTN_OK && bytes <= most)
        keep_idle(&device->pool, buffer, bytes, most);
    else
        clReleaseMemObject(buffer);
}

clattn_status measure_buffer(cl_mem buffer, size_t *bytes, clattn_error *error) {
    return OPENCL(error, clGetMemObjectInfo, buffer, CL_MEM_SIZE, sizeof *bytes, bytes, NULL);
}

clattn_status write_buffer(const clattn_device *device, cl_mem buffer, const void *contents, size_t bytes,
                           clattn_error *error) {
    return OPENCL(error, clEnqueueWriteBuffer, device->queue, buffer, CL_TRUE, 0, bytes, contents, 0, NULL,
                  NULL);
}

clattn_status copy_rows(const clattn_device *device, buffer_rows to, buffer_rows from, size_t count,
                        size_t bytes, clattn_error *error) {
    const size_t source[3] = {0, from.first, 0}, destination[3] = {0, to.first, 0},
                 extent[3] = {bytes, count, 1};
    cl_event event = NULL;
    TRY(OPENCL(error, clEnqueueCopyBufferRect, device->queue, from.buffer, to.buffer, source, destination,
               extent, from.pitch, 0, to.pitch, 0, 0, NULL, &event));
    const clattn_status status = await_event(event, error);
    release_event(event);
    return status;
}
