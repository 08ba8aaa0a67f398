/* One call of attention, as the commands build it up from flags, files or random numbers. */
#ifndef CLI_PROBLEM_H
#define CLI_PROBLEM_H

#include "cl/shared/types.h"
#include "support/scope.h"

#include <clattn/clattn.h>

typedef struct problem {
    clattn_plan_options layer;  /* with its heads, head sizes and types spelt out, not left to defaults */
    clattn_args args;           /* all on the host */
    clattn_gradients gradients; /* likewise */
} problem;

static inline problem problem_empty(void) {
    return (problem){.layer = {.size = sizeof(clattn_plan_options), .bias_type = CLATTN_F32},
                     .args = {.size = sizeof(clattn_args)},
                     .gradients = {.size = sizeof(clattn_gradients)}};
}

/* A flag's words for CLATTN_F32 and onwards, and for CLATTN_BHSD and onwards. */
#define BAR_AND_NAME(arg, id, name, elements, bytes, alignment, tolerance) "|" name
#define TYPE_CHOICES (&FOR_EACH_FLOAT_TYPE(BAR_AND_NAME, 0)[1])
#define KV_TYPE_CHOICES (&FOR_EACH_TYPE(BAR_AND_NAME, 0)[1])
#define COMPUTE_TYPE_CHOICES "f32|f16|bf16|q8_0"
#define COMPUTE_TYPE_HELP "what products may round to: f16 or bf16 lets f32 use a matrix unit"
#define LAYOUT_CHOICES "bhsd|bshd"

typedef enum tensor_id {
    TENSOR_Q,
    TENSOR_K,
    TENSOR_V,
    TENSOR_OUT,
    TENSOR_LSE,
    TENSOR_MASK,
    TENSOR_BIAS,
    TENSOR_WEIGHTS,
    TENSOR_DOUT,
    TENSOR_DQ,
    TENSOR_DK,
    TENSOR_DV,
    TENSOR_DBIAS,
    TENSOR_COUNT
} tensor_id;

/* What the library writes. */
enum { RESULT_COUNT = 7 };
extern const tensor_id result_tensors[RESULT_COUNT];

/* The extents of a tensor, whether or not the problem has it. */
typedef struct tensor_shape {
    const char *name;
    size_t offset;    /* of the tensor in a problem */
    clattn_type type; /* CLATTN_TYPE_DEFAULT for the mask, whose elements are bytes */
    int32_t batch;    /* sequences or pages; 1 if packed */
    int32_t heads, rows, columns;
} tensor_shape;

tensor_shape problem_shape(const problem *work, tensor_id id);

/* Whether the problem's features call for the tensor, which it may not have been given yet. */
bool problem_has(const problem *work, tensor_id id);

/* The layout that a result takes from Q or K. */
clattn_layout problem_result_layout(const problem *work, tensor_id id);

clattn_tensor *problem_tensor(problem *work, tensor_id id);

/* From the tensor's first byte to its last. A double, since extents from flags may overflow an integer. */
double problem_tensor_bytes(const problem *work, tensor_id id);

/* Where a row of a tensor starts. `item` counts along the shape's batch axis. */
void *problem_row(const problem *work, tensor_id id, int32_t item, int32_t head, int32_t row);

/* Gives the problem a dense tensor with undefined contents, and returns its memory or NULL. dbias gets the
 * bias's strides. */
void *problem_allocate(problem *work, tensor_id id, clattn_layout layout, scope *owner, clattn_error *error);

/* Refuses head sizes that are no whole number of the keys' blocks. */
bool problem_check_blocks(const problem *work, clattn_error *error);

/* Has a problem with all its storage compute gradients, or refuses in the name of `flag`. */
bool problem_add_backward(problem *work, const char *flag, clattn_error *error);

#endif
