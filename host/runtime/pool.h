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

/* Refuses, with the sizes, what one buffer of this device cannot hold. */
clattn_status check_fits(const clattn_device *device, const char *what, uint64_t bytes, clattn_error *error);

/* A buffer that stays out of the pool. */
clattn_status create_buffer(clattn_device *device, const char *what, uint64_t bytes, cl_mem *buffer,
                            clattn_error *error);

#endif
