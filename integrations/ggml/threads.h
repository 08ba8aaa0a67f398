/* Sharing a CPU's cores between ggml's threads and the OpenCL driver's. */
#ifndef GGML_CLATTN_THREADS_H
#define GGML_CLATTN_THREADS_H

#include "runtime.h"

typedef bool (*graph_fn)(struct ggml_cgraph *graph);

/* Calls `compute`. On a device that is the CPU, ggml's `threads` sleep meanwhile. */
bool with_all_cores(graph_fn compute, struct ggml_cgraph *graph, int threads);

/* Whether ggml's threads would finish the graph in less time than it takes to wake the driver's. */
bool is_too_small(struct ggml_cgraph *graph);

#endif
