/* A call as the library parses it and its kernels address it. This is a file of its own because the library's
 * internal names and the command line's collide. */
#ifndef TESTS_CLI_LIBRARY_VIEW_H
#define TESTS_CLI_LIBRARY_VIEW_H

#include <clattn/clattn.h>

typedef struct slot_view {
    bool seen;
    int32_t block, row; /* along the batch axis and the row axis of K and V, if it is seen */
} slot_view;

/* One key slot from one query of sequence b, under the structured rules and with any draft steps. */
slot_view library_view(const clattn_plan_options *options, const clattn_args *args, int32_t b, int32_t query,
                       int32_t slot);

#endif
