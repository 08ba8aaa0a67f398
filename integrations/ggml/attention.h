/* ggml's FLASH_ATTN_EXT as a call of clattn_forward. */
#ifndef GGML_CLATTN_ATTENTION_H
#define GGML_CLATTN_ATTENTION_H

#include "runtime.h"

bool supports_attention(const struct ggml_tensor *op);
bool enqueue_attention(const struct ggml_tensor *op);

#endif
