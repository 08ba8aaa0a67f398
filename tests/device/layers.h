/* The layers that kernels are tested on. Each compiles a kernel once more, which takes seconds, so there are
 * few layers and many calls. */
#ifndef DEVICE_LAYERS_H
#define DEVICE_LAYERS_H

#include <clattn/plan.h>

typedef enum purpose {
    GENERAL = 0,
    SWEEPS, /* general, and sweeps of the masks, which do not depend on types or head sizes */
    /* These run only when they are named. */
    SIMULATOR, /* general, and very small */
    MILLION,   /* nothing but a million queries */
    LONG_SUMS  /* nothing but sums of a million terms */
} purpose;

typedef struct layer_under_test {
    const char *name;
    clattn_plan_options options;
    purpose purpose;
} layer_under_test;

extern const layer_under_test layers[];
extern const int layer_count;

#endif
