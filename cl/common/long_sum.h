/* Sums of very many floats. A running float loses up to 2^-24 of itself at each term, so a long sum has two
 * parts. Terms go to the recent part, and now and then that is carried into the earlier part. What the
 * earlier part cannot hold stays behind, so a carry loses nothing. */
#ifndef CLATTN_COMMON_LONG_SUM_H
#define CLATTN_COMMON_LONG_SUM_H

#include "cl/shared/dialect.h"

/* What stays of `recent` when the earlier part goes from `before` to `after`. A macro, for vectors. */
#define LEFT_BEHIND(before, after, recent) (fabs(after) < INFINITY ? ((before) - (after)) + (recent) : 0)

typedef struct long_sum {
    float earlier, recent;
} long_sum;

/* Carries at once, which is Kahan's sum. `earlier` is then the result. A macro, for vectors. */
#define ADD_TO_SUM(type, sum, term)                                                                          \
    do {                                                                                                     \
        const type added = (term), recent = (sum)->recent + added, after = (sum)->earlier + recent;          \
        (sum)->recent = LEFT_BEHIND((sum)->earlier, after, recent);                                          \
        (sum)->earlier = after;                                                                              \
    } while (0)

INLINE void add_to_sum(long_sum *sum, float term) {
    ADD_TO_SUM(float, sum, term);
}

INLINE void scale_sum(long_sum *sum, float factor) {
    sum->earlier *= factor;
    sum->recent *= factor;
}

#endif
