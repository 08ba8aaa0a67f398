/* Q, K, V and the output's gradient from files, padded or as the storage flags say. */
#ifndef CLI_INPUTS_H
#define CLI_INPUTS_H

#include "npy/npy.h"
#include "problem/problem.h"
#include "support/flags.h"

typedef struct input_flags {
    const char *q, *k, *v, *dout;
    optional_int layout, dtype, kv_dtype, compute_dtype;
    int_list cu_q, cu_kv;
    const char *page_table;
    optional_real k_scale, v_scale;
    bool ring;
} input_flags;

extern const flag input_flag_table[], storage_flag_table[], dout_flag_table[];

/* As the files have them. */
typedef struct input_shapes {
    npy_shape q, k, v, bias;
} input_shapes;

/* Starts a problem with its extents, heads, types and these tensors. */
bool inputs_read(const input_flags *flags, problem *work, input_shapes *shapes, scope *owner,
                 clattn_error *error);

#endif
