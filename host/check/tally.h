/* Comparing results with the reference, and judging the largest error. */
#ifndef CLATTN_CHECK_TALLY_H
#define CLATTN_CHECK_TALLY_H

#include "host/args/layer.h"

/* The largest error so far in one output. */
typedef struct tally {
    const char *name;
    clattn_type type; /* of `got` */
    double magnitude; /* the largest expected */
    double error, got, expected;
    int b, h, row, column;
} tally;

void compare_row(tally *t, int b, int h, int row, clattn_type type, const void *got, const double *expected,
                 int count);

/* See clattn_check_result. The error allowed in an output is `slack` times that of the coarsest of its own
 * type, the queries' and the compute type. The types of K and V add none, since the reference reads them as
 * stored. */
clattn_status judge(const layer *l, const tally *tallies, size_t count, double slack, double *worst,
                    clattn_error *error);

#endif
