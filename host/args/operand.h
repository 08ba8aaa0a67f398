/* Turning the caller's tensors and arrays into checked operands. */
#ifndef CLATTN_ARGS_OPERAND_H
#define CLATTN_ARGS_OPERAND_H

#include <clattn/attention.h>

#include "cl/shared/arguments.h"
#include "host/core/error.h"

/* A tensor, or an array as a tensor of one row. All sizes are in bytes. */
typedef struct operand {
    const char *name;
    cl_mem buffer;
    const unsigned char *host;
    uint64_t offset;
    uint64_t extents[STRIDED_AXES], strides[STRIDED_AXES];
    uint64_t row_bytes;
    uint64_t span; /* from the first byte to past the last; 0 if absent or empty */
    bool written;
} operand;

typedef enum operand_role { INPUT = 1, OUTPUT = 2, OPTIONAL = 4 } operand_role;

typedef struct tensor_shape {
    int batch, heads, rows;
    uint64_t row_bytes;
    size_t alignment;
} tensor_shape;

tensor_shape shape_of(int batch, int heads, int rows, int columns, clattn_type type);

/* `role` is a set of operand_role. */
clattn_status describe_tensor(const char *name, const clattn_tensor *tensor, tensor_shape shape, int role,
                              operand *o, clattn_error *error);

clattn_status describe_array(const char *name, const clattn_array *array, int64_t length, operand *o,
                             clattn_error *error);

/* The same for floats that are written. */
clattn_status describe_output_array(const char *name, const clattn_array *array, int64_t length, operand *o,
                                    clattn_error *error);

/* For the library's own buffers. */
operand operand_in(const char *name, cl_mem buffer, uint64_t offset, uint64_t bytes);

/* NULL if the operand is not on the host. */
const void *row_on_host(const operand *o, int b, int head, int row);

static inline bool is_given(const clattn_array *array) {
    return array->buffer || array->host;
}

#endif
