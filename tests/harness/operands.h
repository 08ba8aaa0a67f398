/* The tensors and arrays of a call. A new one belongs here, and in stage.c. */
#ifndef HARNESS_OPERANDS_H
#define HARNESS_OPERANDS_H

#include "oracle/attention.h"

typedef enum operand {
    Q,
    K,
    V,
    OUT,
    LSE,
    MASK,
    BIAS,
    WEIGHTS,
    DOUT,
    DLSE,
    DQ,
    DK,
    DV,
    DBIAS,

    FIRST_ARRAY,
    DSINKS = FIRST_ARRAY,
    ALIBI,
    SINKS,
    BIAS_SCALES,
    Q_LENS,
    KV_LENS,
    LEFT_PAD,
    PREFIXES,
    CU_Q,
    CU_KV,
    PAGE_TABLE,
    AUX,
    OPERAND_COUNT
} operand;

/* As the fields of clattn_args and clattn_gradients are named. */
extern const char *const operand_names[OPERAND_COUNT];

bool is_gradient(operand which);

/* An output's place in a result. Like strchr, it serves results that are constant and ones that are not. */
tensor *result_tensor(const result *r, operand which);

#endif
