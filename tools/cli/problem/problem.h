/* One call of attention, as the commands build it up from flags, files or random numbers. */
#ifndef CLI_PROBLEM_H
#define CLI_PROBLEM_H

#include "support/scope.h"

#include <clattn/clattn.h>

typedef struct problem {
    clattn_plan_options layer; /* with its heads, head sizes and types spelt out, not left to defaults */
    clattn_args args;          /* all on the host */
} problem;

static inline problem problem_empty(void) {
    return (problem){.layer = {.size = sizeof(clattn_plan_options), .bias_type = CLATTN_F32},
                     .args = {.size = sizeof(clattn_args)}};
}

typedef enum tensor_id {
    TENSOR_Q,
    TENSOR_K,
    TENSOR_V,
    TENSOR_OUT,
    TENSOR_LSE,
    TENSOR_MASK,
    TENSOR_BIAS,
    TENSOR_COUNT
} tensor_id;

/* The extents of a tensor, whether or not the problem has it. */
typedef struct tensor_shape {
    const char *name;
    size_t offset;    /* of the tensor in clattn_args */
    clattn_type type; /* CLATTN_TYPE_DEFAULT for the mask, whose elements are bytes */
    int32_t heads, rows, columns;
} tensor_shape;

tensor_shape problem_shape(const problem *work, tensor_id id);

clattn_tensor *problem_tensor(problem *work, tensor_id id);

/* From the tensor's first byte to its last. A double, since extents from flags may overflow an integer. */
double problem_tensor_bytes(const problem *work, tensor_id id);

/* Where a row of a tensor starts. */
void *problem_row(const problem *work, tensor_id id, int32_t sequence, int32_t head, int32_t row);

/* Gives the problem a dense tensor with undefined contents, and returns its memory or NULL. */
void *problem_allocate(problem *work, tensor_id id, clattn_layout layout, scope *owner, clattn_error *error);

/* The floating-point operations of both products, over the pairs that the structured rules show. */
bool problem_flops(const problem *work, double *flops, clattn_error *error);

/* Calls `visit` for each run of key slots that a query sees, the dense mask and the bias included. */
bool problem_visit_keys(const problem *work, int32_t sequence, int32_t head, int32_t query,
                        void (*visit)(void *user, clattn_span slots), void *user, clattn_error *error);

#endif
