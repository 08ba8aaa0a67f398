/* The backend's buffer type. A buffer is one cl_mem, which on a CPU may lie over memory that the host shares.
 */
#ifndef GGML_CLATTN_BUFFER_H
#define GGML_CLATTN_BUFFER_H

#include "summary.h"

typedef struct device_buffer {
    cl_mem memory;
    char *base; /* of the tensors' addresses, which are real only in shared memory */
    summaries of_masks;
} device_buffer;

/* Its `device` is for the caller to set. */
extern struct ggml_backend_buffer_type buffer_type;

/* For a tensor in a buffer of that type. */
device_buffer *buffer_of(const struct ggml_tensor *tensor);
size_t offset_of(const struct ggml_tensor *tensor);

/* Comes before anything that writes to the tensor. */
void note_write(const struct ggml_tensor *tensor);

#endif
