/* A KV cache's memory, and its count of each sequence. */
#ifndef CLATTN_OPS_KV_CACHE_H
#define CLATTN_OPS_KV_CACHE_H

#include <clattn/cache.h>

#include "host/ops/kernel_set.h"

#define LOST_TOKENS "sequence %d lost tokens to a call that failed on the device: reset it"

typedef struct history {
    int length;
    int oldest;   /* the first key, kept ones aside, that has not been overwritten */
    bool in_last; /* the call of the cache's `last` event gave it tokens */
} history;

/* Which of a call's rows are one sequence's. */
typedef struct block_rows {
    int first, count;
} block_rows;

/* The tables that steer one piece of a call, each with an entry per sequence. */
enum { PIECE_COUNTS, PIECE_LENGTHS, PIECE_STARTS, PIECE_TABLES };

/* Tables go to the device as the patterns of fills. OpenCL copies those at once, where a write would have to
 * wait, or keep the host's memory. This is the longest pattern. */
enum { PATTERN_ENTRIES = 32 };

typedef struct kv_cache {
    kernel_set *set;
    clattn_cache_options options; /* with the defaults filled in */
    int rows;
    bool wraps;
    operand k, v, workspace;
    compiled_kernel *append;
    cl_mem tables;
    int32_t *host_tables;
    history *sequences;
    block_rows *block; /* of the call in progress */
    cl_event last;     /* of the last call that did not wait */
} kv_cache;

static inline size_t table_entries(const kv_cache *cache) {
    return ROUND_UP((size_t)PIECE_TABLES * (size_t)cache->options.batch, PATTERN_ENTRIES);
}

/* `cache` has its set and its options. close_kv_cache must follow, also after a failure. */
clattn_status open_kv_cache(kv_cache *cache, clattn_error *error);
void close_kv_cache(kv_cache *cache);

/* Forgets the last tokens of sequence b. */
clattn_status roll_back(kv_cache *cache, int b, int tokens, clattn_error *error);

/* Checks that a query at `position` would find all the keys of its window that lie before `end`. */
clattn_status check_window_is_held(const kv_cache *cache, int b, int position, int end, const char *name,
                                   clattn_error *error);

#endif
