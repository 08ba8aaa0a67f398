/* What the host passes to the kernels in cache_ops.cl, before their three buffers. */
#ifndef GGML_CLATTN_CACHE_ARGS_H
#define GGML_CLATTN_CACHE_ARGS_H

#include "cl/shared/dialect.h"

/* A ggml tensor: its axes run from the fastest, and its strides are in bytes. */
typedef struct tensor_view {
    u64 offset, extents[4], strides[4];
} tensor_view;

/* RoPE with YaRN. Between `ramp_begin` and `ramp_end`, a pair's angle goes from extrapolated to interpolated.
 */
typedef struct rotation {
    int first, pairs, halves_apart;
    float step, interpolation, extrapolation, ramp_begin, ramp_end, gain;
    int unused;
} rotation;

typedef struct cache_args {
    tensor_view to, from, table;
    u64 count; /* of the work-items that have work */
    int index_bytes;
    float factor, addend;
    int unused;
    rotation rope;
} cache_args;

#endif
