/* Copying a sequence within a KV cache, or to another. */
#ifndef CLATTN_OPS_KV_CACHE_COPY_H
#define CLATTN_OPS_KV_CACHE_COPY_H

#include "host/ops/kv_cache.h"

/* See clattn_cache_copy. */
clattn_status copy_sequence(kv_cache *to, int b, const kv_cache *from, int source, clattn_error *error);

#endif
