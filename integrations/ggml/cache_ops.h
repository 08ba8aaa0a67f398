/* The operators that llama.cpp runs in place on a cache: SET_ROWS, CPY, ROPE and SCALE. With them, the cache
 * can stay on a device that the host does not share memory with. */
#ifndef GGML_CLATTN_CACHE_OPS_H
#define GGML_CLATTN_CACHE_OPS_H

#include "runtime.h"

bool supports_cache_op(const struct ggml_tensor *op);
bool enqueue_cache_op(const struct ggml_tensor *op);

#endif
