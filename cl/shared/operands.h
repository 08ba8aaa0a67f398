/* The operands of the kernels. OpenCL promises a kernel only 1,024 bytes of arguments, which is too few for
 * all of them. So each takes the common tensors, then a list of its own, then the arrays. */
#ifndef CLATTN_SHARED_OPERANDS_H
#define CLATTN_SHARED_OPERANDS_H

#include "cl/shared/dialect.h"

#define COMMON_TENSORS(X) X(Q) X(K) X(V) X(OUT) X(LSE) X(MASK) X(BIAS)

/* A kernel names its own list as OWN_TENSORS, before any include. Without that it has the first. */
#define GRADIENT_TENSORS(X) X(DOUT) X(DLSE) X(DQ) X(DK) X(DV)
#define WEIGHTS_TENSORS(X) X(WEIGHTS)
#define DBIAS_TENSORS(X) X(DOUT) X(DBIAS)
#define PAIRS_TENSORS(X) X(VISIBLE)
#define APPEND_TENSORS(X) X(NEW_K) X(NEW_V)
#define MERGE_TENSORS(X) X(OUT_A) X(LSE_A) X(OUT_B) X(LSE_B)

/* Q_SKIP is the cache helper's: the row at which each sequence's queries start. */
#define FOR_EACH_SEQUENCE_TABLE(X) X(Q_LENS) X(KV_LENS) X(LEFT_PAD) X(PREFIXES) X(CU_Q) X(CU_KV) X(Q_SKIP)
#define FOR_EACH_ARRAY(X)                                                                                    \
    FOR_EACH_SEQUENCE_TABLE(X)                                                                               \
    X(PAGES) X(ALIBI) X(BIAS_SCALES) X(SINKS) X(DSINKS) X(AUX) X(BLOCK_MASK) X(WORKSPACE) X(STOP)

/* A kernel numbers the operands that it has, and the host all that there are. */
#ifndef IN_KERNEL
#define FOR_EACH_TENSOR(X)                                                                                   \
    COMMON_TENSORS(X)                                                                                        \
    GRADIENT_TENSORS(X) X(DBIAS) WEIGHTS_TENSORS(X) PAIRS_TENSORS(X) APPEND_TENSORS(X) MERGE_TENSORS(X)
#elif defined(OWN_TENSORS)
#define FOR_EACH_TENSOR(X) COMMON_TENSORS(X) OWN_TENSORS(X)
#else
#define FOR_EACH_TENSOR(X) COMMON_TENSORS(X) GRADIENT_TENSORS(X)
#endif
#define FOR_EACH_OPERAND(X) FOR_EACH_TENSOR(X) FOR_EACH_ARRAY(X)

#define OPERAND_NAME(name) OPERAND_##name,
enum { FOR_EACH_OPERAND(OPERAND_NAME) OPERAND_COUNT, TENSOR_COUNT = OPERAND_Q_LENS };

/* The gradients are the longest list. */
#define LONGEST_NAME(name) LONGEST_##name,
enum { COMMON_TENSORS(LONGEST_NAME) GRADIENT_TENSORS(LONGEST_NAME) MOST_KERNEL_TENSORS };
enum { MOST_KERNEL_OPERANDS = MOST_KERNEL_TENSORS + OPERAND_COUNT - TENSOR_COUNT };

#endif
