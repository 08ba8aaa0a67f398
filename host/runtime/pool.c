#include "host/runtime/pool.h"

#include <inttypes.h>
#include <string.h>

#include "cl/shared/dialect.h"
#include "host/runtime/device.h"

clattn_status check_fits(const clattn_device *device, const char *what, uint64_t bytes, clattn_error *error) {
    const clattn_device_info *info = &device->target.info;
    if (bytes > info->max_buffer_bytes)
        return FAIL(error, CLATTN_TOO_LARGE,
                    "%s takes %" PRIu64 " bytes, but one buffer on %s holds at most %" PRIu64, what, bytes,
                    info->name, info->max_buffer_bytes);
    return CLATTN_OK;
}

/* Up by at most an eighth, so that a growing sequence seldom needs a new buffer. */
static uint64_t size_class(uint64_t bytes) {
    uint64_t step = 256;
    while (step * 16 <= bytes)
        step *= 2;
    return bytes ? ROUND_UP(bytes, step) : step;
}

static cl_mem remove_idle(buffer_pool *pool, int slot) {
    cl_mem buffer = pool->idle[slot].buffer;
    pool->count--;
    memmove(&pool->idle[slot], &pool->idle[slot + 1], (size_t)(pool->count - slot) * sizeof pool->idle[0]);
    return buffer;
}

/* The smallest that is large enough, unless more than half of it would go to waste. */
static cl_mem take_idle(buffer_pool *pool, uint64_t bytes) {
    os_mutex_lock(&pool->lock);
    int best = -1;
    for (int n = 0; n < pool->count; n++) {
        const uint64_t size = pool->idle[n].bytes;
        if (size >= bytes && size / 2 <= bytes && (best < 0 || size < pool->idle[best].bytes))
            best = n;
    }
    cl_mem buffer = best < 0 ? NULL : remove_idle(pool, best);
    os_mutex_unlock(&pool->lock);
    return buffer;
}

clattn_status clattn_buffer_acquire(clattn_device *device, uint64_t bytes, cl_mem *buffer,
                                    clattn_error *error) {
    REQUIRE(buffer, error);
    *buffer = NULL;
    REQUIRE(device, error);
    TRY(check_fits(device, "the buffer", bytes, error));
    const uint64_t most = device->target.info.max_buffer_bytes;
    bytes = size_class(bytes) < most ? size_class(bytes) : most;
    *buffer = take_idle(&device->pool, bytes);
    return *buffer ? CLATTN_OK : create_buffer(device, "the buffer", bytes, buffer, error);
}

clattn_status create_buffer(clattn_device *device, const char *what, uint64_t bytes, cl_mem *buffer,
                            clattn_error *error) {
    TRY(check_fits(device, what, bytes, error));
    cl_int code = CL_SUCCESS;
    *buffer = clCreateBuffer(device->context, CL_MEM_READ_WRITE, bytes, NULL, &code);
    if (code != CL_SUCCESS) {
        clattn_buffer_trim(device);
        *buffer = clCreateBuffer(device->context, CL_MEM_READ_WRITE, bytes, NULL, &code);
    }
    return opencl_status(code, "clCreateBuffer", error);
}

static uint64_t idle_bytes(const buffer_pool *pool) {
    uint64_t bytes = 0;
    for (int n = 0; n < pool->count; n++)
        bytes += pool->idle[n].bytes;
    return bytes;
}

void clattn_buffer_recycle(clattn_device *device, cl_mem buffer) {
    if (!device || !buffer)
        return;
    /* Drivers allocate at first use, too late for the pool to make room, so it leaves them most of it. */
    const uint64_t most = device->target.info.global_bytes / 4;
    size_t bytes = 0;
    if (clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof bytes, &bytes, NULL) != CL_SUCCESS || bytes > most) {
        clReleaseMemObject(buffer);
        return;
    }
    buffer_pool *pool = &device->pool;
    os_mutex_lock(&pool->lock);
    while (pool->count == POOL_SLOTS || idle_bytes(pool) + bytes > most)
        clReleaseMemObject(remove_idle(pool, 0));
    pool->idle[pool->count].buffer = buffer;
    pool->idle[pool->count++].bytes = bytes;
    os_mutex_unlock(&pool->lock);
}

void clattn_buffer_trim(clattn_device *device) {
    if (!device)
        return;
    os_mutex_lock(&device->pool.lock);
    while (device->pool.count > 0)
        clReleaseMemObject(remove_idle(&device->pool, 0));
    os_mutex_unlock(&device->pool.lock);
}
