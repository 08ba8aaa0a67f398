/* A backend, which in ggml is a stream of work on a device. */
#ifndef GGML_CLATTN_BACKEND_H
#define GGML_CLATTN_BACKEND_H

#include "runtime.h"

bool supports_op(ggml_backend_dev_t device, const struct ggml_tensor *op);
ggml_backend_t init_backend(ggml_backend_dev_t device, const char *parameters);

#endif
