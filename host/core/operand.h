/* Turning the caller's tensors and arrays into checked operands. */
#ifndef CLATTN_CORE_OPERAND_H
#define CLATTN_CORE_OPERAND_H

#include "host/core/call.h"

typedef enum operand_role { INPUT = 1, OUTPUT = 2, OPTIONAL = 4 } operand_role;

typedef struct tensor_shape {
    int batch, heads, rows, columns;
    size_t element_bytes;
} tensor_shape;

/* `role` is a set of operand_role. */
clattn_status describe_tensor(const char *name, const clattn_tensor *tensor, tensor_shape shape, int role,
                              operand *o, clattn_error *error);

clattn_status describe_array(const char *name, const clattn_array *array, int length, operand *o,
                             clattn_error *error);

#endif
