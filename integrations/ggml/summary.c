#include "summary.h"

#include <stdlib.h>
#include <string.h>

static void forget(summary *s) {
    if (s->cells)
        clattn_buffer_recycle(opencl.device, s->cells);
    free(s->mask);
    *s = (summary){0};
}

void forget_summaries(summaries *kept, size_t offset, size_t size) {
    for (summary *s = kept->entries; s < kept->entries + MOST_SUMMARIES; s++)
        if (offset < s->key.offset + s->key.bytes && s->key.offset < offset + size)
            forget(s);
}

void release_summaries(summaries *kept) {
    forget_summaries(kept, 0, SIZE_MAX);
}

static summary *find(summaries *kept, const summary_key *key, const struct ggml_tensor *mask) {
    for (summary *s = kept->entries; s < kept->entries + MOST_SUMMARIES; s++) {
        if (memcmp(&s->key, key, sizeof *key) != 0)
            continue;
        if (!opencl.shares_memory || (s->mask && memcmp(s->mask, mask->data, key->bytes) == 0))
            return s;
        forget(s);
    }
    return NULL;
}

bool attach_summary(summaries *kept, clattn_plan *plan, const struct ggml_tensor *mask, clattn_args *args) {
    const clattn_tensor *bias = &args->bias;
    const summary_key key = {
        plan,        bias->offset, ggml_nbytes(mask), bias->batch_stride, bias->head_stride, bias->row_stride,
        args->batch, args->q_len,  args->kv_len};
    summary *s = find(kept, &key, mask);
    if (s) {
        args->summary = s->cells;
        return true;
    }
    clattn_error error;
    uint64_t bytes = 0;
    if (!clattn_ok(clattn_summary_size(plan, args, &bytes, &error), &error))
        return false;
    if (!bytes)
        return true;

    s = &kept->entries[kept->made++ % MOST_SUMMARIES];
    forget(s);
    if (!clattn_ok(clattn_buffer_acquire(opencl.device, bytes, &s->cells, &error), &error))
        return false;
    args->summary = s->cells;
    if (!clattn_ok(clattn_summarise(plan, args, NULL, &error), &error)) {
        forget(s);
        return false;
    }
    s->key = key;
    s->mask = opencl.shares_memory ? malloc(key.bytes) : NULL;
    if (s->mask)
        memcpy(s->mask, mask->data, key.bytes);
    return true;
}
