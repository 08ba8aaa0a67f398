/* A backend, which in ggml is a stream of work on a device. */
#ifndef GGML_CLATTN_BACKEND_H
#define GGML_CLATTN_BACKEND_H

#include "runtime.h"

bool supports_op(ggml_backend_dev_t device, const struct ggml_tensor *op);
bool offload_op(ggml_backend_dev_t device, const struct ggml_tensor *op);
ggml_backend_t init_backend(ggml_backend_dev_t device, const char *parameters);

/* llama.cpp tells every backend how many threads the CPU's has, by the function of this name. */
#define SET_THREADS "ggml_backend_set_n_threads"
void set_threads(ggml_backend_t backend, int threads);

#endif
