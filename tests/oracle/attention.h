/* Attention by its definition, in float64. Nothing in this folder includes or links the library. */
#ifndef ORACLE_ATTENTION_H
#define ORACLE_ATTENTION_H

#include "oracle/problem.h"

/* What a problem does not ask for is absent. */
typedef struct result {
    tensor out, lse, weights;
    tensor dq, dk, dv, dbias, dsinks;
} result;

result oracle_forward(const problem *p);

/* Adds to the forward result the gradients of sum(dout * out) + sum(dlse * lse). */
void oracle_backward(const problem *p, result *r);

void result_free(result *r);

#endif
