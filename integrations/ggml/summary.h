/* The summaries of the masks that lie in one buffer. Each serves every layer, until its mask is written
 * again. */
#ifndef GGML_CLATTN_SUMMARY_H
#define GGML_CLATTN_SUMMARY_H

#include "runtime.h"

/* What a summary was made for. It has no padding, so memcmp compares two. */
typedef struct summary_key {
    const clattn_plan *plan; /* NULL in a free entry */
    uint64_t offset, bytes;  /* of the mask */
    uint64_t batch_stride, head_stride, row_stride;
    int64_t batch, q_len, kv_len;
} summary_key;

typedef struct summary {
    summary_key key;
    cl_mem cells;
    void *mask; /* a copy, in shared memory: nothing announces a write to that */
} summary;

/* Models have a mask or two, for full and sliding-window layers, and perhaps a plan for each. */
enum { MOST_SUMMARIES = 4 };

typedef struct summaries {
    summary entries[MOST_SUMMARIES];
    unsigned made;
} summaries;

/* Sets args->summary if the call can use one, and makes it first if there is none yet. */
bool attach_summary(summaries *kept, clattn_plan *plan, const struct ggml_tensor *mask, clattn_args *args);

/* Of the masks that have any of these bytes. */
void forget_summaries(summaries *kept, size_t offset, size_t size);

void release_summaries(summaries *kept);

#endif
