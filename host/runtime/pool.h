/* Idle buffers, kept because allocating on a GPU is slow. */
#ifndef CLATTN_RUNTIME_POOL_H
#define CLATTN_RUNTIME_POOL_H

#include <clattn/device.h>

#include "host/os/os.h"

enum { POOL_SLOTS = 32 };

typedef struct buffer_pool {
    os_mutex lock;
    struct {
        cl_mem buffer;
        uint64_t bytes;
    } idle[POOL_SLOTS]; /* oldest first */
    int count;
} buffer_pool;

/* The smallest that is large enough, unless more than half of it would go to waste; or NULL. */
cl_mem take_idle(buffer_pool *pool, uint64_t bytes);

/* Releases the oldest buffers until all fit into `most` bytes, which `bytes` does not exceed. */
void keep_idle(buffer_pool *pool, cl_mem buffer, uint64_t bytes, uint64_t most);

void empty_pool(buffer_pool *pool);

#endif
