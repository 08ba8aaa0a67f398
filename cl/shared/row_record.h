/* What `tiled` and `mma` seldom need of a query, and so keep in local memory. */
#ifndef CLATTN_SHARED_ROW_RECORD_H
#define CLATTN_SHARED_ROW_RECORD_H

#include "cl/shared/mask.h"

typedef struct row_record {
    key_ranges keys; /* for edge tiles */
    /* The softmax of the parked acc. The maxima take turns, so that no write overtakes another work-item's
     * read. */
    float row_maxes[2], row_sum;
} row_record;

#endif
