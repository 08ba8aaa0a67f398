/* Appending to a KV cache, and attending over it. */
#ifndef CLATTN_OPS_KV_CACHE_STEP_H
#define CLATTN_OPS_KV_CACHE_STEP_H

#include "host/ops/kv_cache.h"

/* See clattn_cache_append and, with `attends`, clattn_cache_attend. */
clattn_status submit_step(kv_cache *cache, const clattn_args *args, bool attends, const clattn_launch *launch,
                          clattn_error *error);

clattn_status submit_step_from_host(kv_cache *cache, const clattn_args *args, bool attends,
                                    clattn_error *error);

#endif
