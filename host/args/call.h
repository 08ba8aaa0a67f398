/* One call's arguments, checked and in the form that kernels take. */
#ifndef CLATTN_ARGS_CALL_H
#define CLATTN_ARGS_CALL_H

#include <clattn/backward.h>

#include "cl/shared/storage.h"
#include "host/args/layer.h"
#include "host/args/operand.h"

typedef struct call {
    launch_args args; /* but for offsets, strides and the grid, which the launch fills in */
    operand operands[OPERAND_COUNT];
    const volatile int32_t *stop;
} call;

/* Checks the extents, the structured mask and the per-sequence arrays, and ignores the rest. */
clattn_status describe_mask(const clattn_args *args, call *c, clattn_error *error);

/* The same with the dense mask, the bias and aux, and with the summary's buffer but not its size. */
clattn_status describe_visibility(const layer *l, const clattn_args *args, call *c, clattn_error *error);

/* Checks all that can be checked without OpenCL. */
clattn_status describe_call(const layer *l, const clattn_args *args, call *c, clattn_error *error);

clattn_status describe_backward(const layer *l, const clattn_args *args, const clattn_gradients *gradients,
                                call *c, clattn_error *error);

/* As much of it as the workspace depends on. `gradients` may be NULL. */
clattn_status describe_backward_extents(const layer *l, const clattn_args *args,
                                        const clattn_gradients *gradients, call *c, clattn_error *error);

/* Refuses a call that has an operand in a buffer. */
clattn_status require_on_host(const call *c, clattn_error *error);

bool has_dense_rules(const call *c);

static inline bool has_operand(const call *c, int which) {
    return c->operands[which].span > 0;
}

static inline const void *array_on_host(const call *c, int which) {
    return row_on_host(&c->operands[which], 0, 0, 0);
}

#endif
