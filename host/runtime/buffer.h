/* A device's buffers. */
#ifndef CLATTN_RUNTIME_BUFFER_H
#define CLATTN_RUNTIME_BUFFER_H

#include "host/runtime/device.h"

/* Refuses, with the sizes, what one buffer of this device cannot hold. */
clattn_status check_buffer_size(const clattn_device *device, const char *what, uint64_t bytes,
                                clattn_error *error);

/* A buffer that stays out of the pool. */
clattn_status create_buffer(clattn_device *device, const char *what, uint64_t bytes, cl_mem *buffer,
                            clattn_error *error);

/* For one from create_buffer, or NULL. */
void release_buffer(cl_mem buffer);

/* See clattn_buffer_acquire. */
clattn_status acquire_buffer(clattn_device *device, uint64_t bytes, cl_mem *buffer, clattn_error *error);

/* For one from acquire_buffer, or NULL. */
void recycle_buffer(clattn_device *device, cl_mem buffer);

clattn_status measure_buffer(cl_mem buffer, size_t *bytes, clattn_error *error);

/* Waits for the copy. */
clattn_status write_buffer(const clattn_device *device, cl_mem buffer, const void *contents, size_t bytes,
                           clattn_error *error);

/* The rows of a buffer from row `first`, which are `pitch` bytes apart. */
typedef struct buffer_rows {
    cl_mem buffer;
    size_t first, pitch;
} buffer_rows;

/* Copies the first `bytes` of `count` rows, and waits for that. */
clattn_status copy_rows(const clattn_device *device, buffer_rows to, buffer_rows from, size_t count,
                        size_t bytes, clattn_error *error);

#endif
