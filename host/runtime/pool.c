#include "host/runtime/pool.h"

#include <string.h>

static cl_mem remove_idle(buffer_pool *pool, int slot) {
    cl_mem buffer = pool->idle[slot].buffer;
    pool->count--;
    memmove(&pool->idle[slot], &pool->idle[slot + 1], (size_t)(pool->count - slot) * sizeof pool->idle[0]);
    return buffer;
}

cl_mem take_idle(buffer_pool *pool, uint64_t bytes) {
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

static uint64_t idle_bytes(const buffer_pool *pool) {
    uint64_t bytes = 0;
    for (int n = 0; n < pool->count; n++)
        bytes += pool->idle[n].bytes;
    return bytes;
}

void keep_idle(buffer_pool *pool, cl_mem buffer, uint64_t bytes, uint64_t most) {
    os_mutex_lock(&pool->lock);
    while (pool->count == POOL_SLOTS || idle_bytes(pool) + bytes > most)
        clReleaseMemObject(remove_idle(pool, 0));
    pool->idle[pool->count].buffer = buffer;
    pool->idle[pool->count++].bytes = bytes;
    os_mutex_unlock(&pool->lock);
}

void empty_pool(buffer_pool *pool) {
    os_mutex_lock(&pool->lock);
    while (pool->count > 0)
        clReleaseMemObject(remove_idle(pool, 0));
    os_mutex_unlock(&pool->lock);
}
