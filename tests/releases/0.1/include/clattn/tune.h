/* Searching for the tile sizes that are fastest on one device. */
#ifndef CLATTN_TUNE_H
#define CLATTN_TUNE_H

#include <clattn/plan.h>

CLATTN_BEGIN_DECLS

/* One candidate's outcome. Each kernel has a search of its own, and `index`, `count` and `best` are about
 * that search. The strings are valid during the callback. */
typedef struct clattn_tune_step {
    size_t size;
    int32_t index, count; /* this is candidate `index`, from 0, of `count`; candidate 0 is the built-in one */
    const char *kernel;
    const char *tiles;
    const char *rejection; /* why it cannot be used: it did not build, or gave a wrong result; else NULL */
    double seconds;        /* for one call */
    double flops;          /* per second, over visible pairs */
    bool best;             /* so far: the last candidate to have this is saved */
} clattn_tune_step;

typedef struct clattn_tune_options {
    size_t size;

    /* The causal problem that is timed, up to 2^12 and 2^20. A decode kernel gets one query over `length`
     * keys. The defaults suit the device and the kernel. */
    int32_t batch, length;

    int32_t candidates; /* the most to try for each kernel; default all */

    /* Called after each candidate. Returning false ends the tuning: this kernel's best so far is saved, and
     * the kernels after it keep the sizes that they had. If it has no best yet, that is an error. */
    bool (*progress)(void *user, const clattn_tune_step *step);
    void *progress_user;
} clattn_tune_options;

/* Tunes each kernel that `plan_options` would get, in the order of clattn_kernel_kind; a backend has nothing
 * to tune. It times a kernel's candidates, and saves the fastest correct one in the file tuning.txt of the
 * device's cache directory before it goes on, so a failure loses no earlier result. Later plans for that
 * device, kernel, types and head sizes use it, if they are also alike in having CLATTN_WITH_DROPOUT or not.
 * `options` may be NULL. */
CLATTN_API clattn_status clattn_tune(clattn_device *device, const clattn_plan_options *plan_options,
                                     const clattn_tune_options *options, clattn_error *error);

CLATTN_END_DECLS

#endif
