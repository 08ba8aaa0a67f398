#include "oracle/tensor.h"

#include <stdlib.h>
#include <string.h>

tensor tensor_new(int batch, int heads, int rows, int columns) {
    tensor t = {batch, heads, rows, columns, NULL};
    t.values = calloc(tensor_count(&t) + 1, sizeof *t.values); /* one more, so an empty tensor is present */
    if (!t.values)
        abort();
    return t;
}

tensor tensor_like(const tensor *t, int columns) {
    return tensor_new(t->batch, t->heads, t->rows, columns);
}

tensor tensor_clone(const tensor *t) {
    tensor clone = tensor_like(t, t->columns);
    memcpy(clone.values, t->values, tensor_count(t) * sizeof *t->values);
    return clone;
}

void tensor_free(tensor *t) {
    free(t->values);
    *t = (tensor){0};
}

void tensor_fill(tensor *t, double value) {
    for (size_t n = 0; n < tensor_count(t); n++)
        t->values[n] = value;
}

void tensor_copy_token(tensor *to, int to_sequence, int to_row, const tensor *from, int from_sequence,
                       int from_row) {
    for (int head = 0; head < from->heads; head++)
        memcpy(tensor_row(to, to_sequence, head, to_row), tensor_row(from, from_sequence, head, from_row),
               from->columns * sizeof *from->values);
}
