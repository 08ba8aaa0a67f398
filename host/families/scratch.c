#include "host/families/scratch.h"

#include "host/core/text.h"

enum {
    LEAST_BYTES = 160 * 1024,
    MOST_BYTES = 1536 * 1024,
    /* PoCL reports the size of a core's own cache, 32 KiB at least. Each worker allocates this much more. */
    POCL_MARGIN_BYTES = 128 * 1024,
    LAST_POCL_KNOWN = 7
};

/* 0 where the tiles go on the stack. */
static int local_scratch_bytes(const target *t) {
    if (!is_pocl(&t->info))
        return 0;
    const char *driver = t->info.driver;
    int version = 0;
    const int margin = read_count(&driver, &version) && version <= LAST_POCL_KNOWN ? POCL_MARGIN_BYTES : 0;
    const int bytes = clamp_to((i64)t->info.local_bytes + margin, MOST_BYTES);
    return bytes < LEAST_BYTES ? 0 : bytes;
}

int scratch_bytes(const target *t) {
    return local_scratch_bytes(t) ? local_scratch_bytes(t) : MOST_BYTES;
}

void define_scratch(const target *t, int bytes, recipe *r) {
    append_text(r->options, sizeof r->options, " -DSCRATCH_BYTES=%d%s", bytes,
                local_scratch_bytes(t) ? " -DLOCAL_SCRATCH" : "");
}
