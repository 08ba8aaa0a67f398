/* Float64 arrays of four axes: batch, head, row and column. */
#ifndef ORACLE_TENSOR_H
#define ORACLE_TENSOR_H

#include <stddef.h>

typedef struct tensor {
    int batch, heads, rows, columns;
    double *values; /* NULL: the tensor is absent */
} tensor;

/* Filled with zeros. */
tensor tensor_new(int batch, int heads, int rows, int columns);
tensor tensor_like(const tensor *t, int columns);
tensor tensor_clone(const tensor *t);
void tensor_free(tensor *t);

static inline size_t tensor_count(const tensor *t) {
    return (size_t)t->batch * t->heads * t->rows * t->columns;
}

void tensor_fill(tensor *t, double value);

/* An axis of extent 1 takes any index, as in NumPy's broadcasting. */
static inline double *tensor_row(const tensor *t, int b, int head, int row) {
    size_t matrix = (size_t)(t->batch == 1 ? 0 : b) * t->heads + (t->heads == 1 ? 0 : head);
    return t->values + (matrix * t->rows + (t->rows == 1 ? 0 : row)) * t->columns;
}

/* Copies one row of every head. */
void tensor_copy_token(tensor *to, int to_sequence, int to_row, const tensor *from, int from_sequence,
                       int from_row);

#endif
