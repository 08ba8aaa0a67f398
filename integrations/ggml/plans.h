/* The plans for ggml's FLASH_ATTN_EXT: one for each kind of layer, kept for the life of the process. */
#ifndef GGML_CLATTN_PLANS_H
#define GGML_CLATTN_PLANS_H

#include "runtime.h"

/* The operator's sources and parameters. */
enum { SOURCE_Q, SOURCE_K, SOURCE_V, SOURCE_MASK, SOURCE_SINKS };
enum { PARAMETER_SCALE, PARAMETER_MAX_BIAS, PARAMETER_SOFTCAP, PARAMETER_PRECISION };

typedef struct layer_plan {
    clattn_plan *plan;
    cl_mem slopes; /* of ALiBi, or NULL */
} layer_plan;

/* This compiles nothing. */
bool can_plan(const struct ggml_tensor *op);

/* Compiles the plan at its first use, and says so. Returns NULL after a failure. */
const layer_plan *plan_for(const struct ggml_tensor *op);

#endif
