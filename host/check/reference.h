/* Attention on the host, in float64: what kernels are held to. */
#ifndef CLATTN_CHECK_REFERENCE_H
#define CLATTN_CHECK_REFERENCE_H

#include "host/args/call.h"

/* See clattn_check_result. Every operand is on the host. */
clattn_status compare_with_reference(const layer *l, const call *c, double *worst, clattn_error *error);

/* See clattn_check_gradients. */
clattn_status compare_gradients(const layer *l, const call *c, double *worst, clattn_error *error);

/* Writes out and lse. */
clattn_status store_reference(const layer *l, const call *c, clattn_error *error);

#endif
