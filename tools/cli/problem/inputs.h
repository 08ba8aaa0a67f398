/* Q, K and V from files, padded or as the storage flags say, and the shapes that results take to match them.
 */
#ifndef CLI_INPUTS_H
#define CLI_INPUTS_H

#include "npy/npy.h"
#include "problem/problem.h"
#include "support/flags.h"

typedef struct input_flags {
    const char *q, *k, *v;
    optional_int layout, dtype, kv_dtype;
    int_list cu_q, cu_kv;
    const char *page_table;
    bool ring;
} input_flags;

extern const flag input_flag_table[], storage_flag_table[];

typedef struct result_shapes {
    npy_shape out, lse;
} result_shapes;

/* Starts a problem with its extents, heads, types and these three tensors. */
bool inputs_read(const input_flags *flags, problem *work, result_shapes *shapes, scope *owner,
                 clattn_error *error);

#endif
