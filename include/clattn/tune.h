/* Searching for the tile sizes that are fastest on one device. */
#ifndef CLATTN_TUNE_H
#define CLATTN_TUNE_H

#include <clattn/plan.h>

CLATTN_BEGIN_DECLS

/* One candidate's outcome. The strings are valid during the callback. */
typedef struct clattn_tune_step {
    size_t size;
    int32_t index, count; /* this is candidate `index`, from 0, of `count`; candidate 0 is the built-in one */
    const char *kernel;
    const char *tiles;
    const char *rejection; /* why it cannot be used: it did not build, or gave a wrong result; else NULL */
    double seconds;        /* for one call */
    double flops;          /* per second, over visible pairs */
    bool best;             /* so far */
} clattn_tune_step;

typedef struct clattn_tune_options {
    size_t size;
    int32_t batch,
        length; /* of the causal problem that is timed, up to 2^12 and 2^20; the defaults suit the device */

    /* Called after each candidate. Returning false ends the search with the best so far. */
    bool (*progress)(void *user, const clattn_tune_step *step);
    void *progress_user;
} clattn_tune_options;

/* Times the candidates for the kernel that `plan_options` would get, and saves the fastest correct one in
 * the file tuning.txt of the device's cache directory. Later plans for that device, kernel, types and head
 * sizes use it. `options` may be NULL. With CLATTN_WITH_BACKWARD, the kernel is the backward one. */
CLATTN_API clattn_status clattn_tune(clattn_device *device, const clattn_plan_options *plan_options,
                                     const clattn_tune_options *options, clattn_error *error);

CLATTN_END_DECLS

#endif
