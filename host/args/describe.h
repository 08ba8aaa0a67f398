/* Turning the caller's arguments into a checked call. */
#ifndef CLATTN_ARGS_DESCRIBE_H
#define CLATTN_ARGS_DESCRIBE_H

#include <clattn/backward.h>
#include <clattn/merge.h>

#include "host/args/call.h"

/* Checks the extents, the structured mask and the per-sequence arrays, and ignores the rest. */
clattn_status describe_mask(const clattn_args *args, call *c, clattn_error *error);

/* The same with the dense mask, the bias and aux, and with the block mask's buffer but not its size. */
clattn_status describe_visibility(const layer *l, const clattn_args *args, call *c, clattn_error *error);

/* Checks all that can be checked without OpenCL. */
clattn_status describe_call(const layer *l, const clattn_args *args, call *c, clattn_error *error);

clattn_status describe_backward(const layer *l, const clattn_args *args, const clattn_gradients *gradients,
                                call *c, clattn_error *error);

/* As much of it as the workspace depends on. `gradients` may be NULL. */
clattn_status describe_backward_extents(const layer *l, const clattn_args *args,
                                        const clattn_gradients *gradients, call *c, clattn_error *error);

clattn_status describe_merge(const layer *l, const clattn_merge_args *args, call *c, clattn_error *error);

/* `visible` has a byte for each pair of a call from describe_visibility. */
clattn_status describe_pairs(const call *c, const uint8_t *visible, int role, operand *o,
                             clattn_error *error);

#endif
