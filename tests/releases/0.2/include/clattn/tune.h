/* Searching for the tile sizes that are fastest on one device. */
#ifndef CLATTN_TUNE_H
#define CLATTN_TUNE_H

#include <clattn/plan.h>

CLATTN_BEGIN_DECLS

/* The result of trying one candidate set of tile sizes. Each kernel is searched separately, and `index`,
 * `count` and `best` refer to the current kernel's search. The strings are valid only during the callback. */
typedef struct clattn_tune_step {
    size_t size;
    int32_t index, count; /* counted from 0; candidate 0 has the built-in sizes */
    const char *kernel;
    const char *tiles;
    const char *rejection; /* NULL, or why it cannot be used, such as a failed build or a wrong result */
    double seconds;        /* for one call */
    double flops;          /* operations per second, counting visible pairs only */
    bool best;             /* it is the fastest so far; the last such candidate is saved */
} clattn_tune_step;

typedef struct clattn_tune_options {
    size_t size;

    /* The size of the causal problem that is timed: `batch` up to 2^12, and `length` up to 2^20. A decode
     * kernel is timed over `length` keys, with one query, or four for "decode:tiled". The defaults depend on
     * the device and the kernel. */
    int32_t batch, length;

    int32_t candidates; /* the most to try for each kernel; default all */

    /* Called after each candidate. Return false to stop tuning. The current kernel's best candidate so far is
     * then saved, and the remaining kernels keep their sizes. Stopping before any candidate has succeeded is
     * an error. */
    bool (*progress)(void *user, const clattn_tune_step *step);
    void *progress_user;
} clattn_tune_options;

/* Tunes each kernel that a plan with `plan_options` would have, in the order of clattn_kernel_kind. A backend
 * has nothing to tune. `options` may be NULL.
 *
 * It saves each kernel's fastest correct candidate in tuning.txt, in the device's cache folder, before it
 * starts on the next kernel. A failure therefore loses no earlier result. Later plans with the same device,
 * kernel, types and head sizes use the saved sizes. Plans with CLATTN_WITH_DROPOUT and plans without it are
 * tuned separately. */
CLATTN_API clattn_status clattn_tune(clattn_device *device, const clattn_plan_options *plan_options,
                                     const clattn_tune_options *options, clattn_error *error);

CLATTN_END_DECLS

#endif
