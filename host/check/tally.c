#include "host/check/tally.h"

#include <math.h>

#include "host/core/types.h"

void compare_row(tally *t, int b, int h, int row, clattn_type type, const void *got, const double *expected,
                 int count) {
    for (int d = 0; d < count; d++) {
        const double value = element_at(type, got, (size_t)d);
        const bool same = value == expected[d] || (isnan(value) && isnan(expected[d]));
        const double difference = same ? 0 : fabs(value - expected[d]),
                     error = isnan(difference) ? INFINITY : difference;
        if (error > t->error)
            *t = (tally){t->name, type, t->magnitude, error, value, expected[d], b, h, row, d};
        if (isfinite(expected[d]))
            t->magnitude = fmax(t->magnitude, fabs(expected[d]));
    }
}

static double share_of_tolerance(const layer *l, const tally *t) {
    const double of_layer = fmax(type_tolerance(l->type), type_tolerance(l->compute_type));
    return t->error / fmax(t->magnitude, 1) / fmax(of_layer, type_tolerance(t->type));
}

clattn_status judge(const layer *l, const tally *tallies, size_t count, double slack, double *worst,
                    clattn_error *error) {
    const tally *found = tallies;
    for (size_t n = 1; n < count; n++)
        found = share_of_tolerance(l, &tallies[n]) > share_of_tolerance(l, found) ? &tallies[n] : found;
    const double share = share_of_tolerance(l, found) / slack;
    if (worst)
        *worst = share;
    if (share > 1)
        return FAIL(error, CLATTN_WRONG_RESULT, "%s[%d, %d, %d, %d] is %.7g, but should be %.7g", found->name,
                    found->b, found->h, found->row, found->column, found->got, found->expected);
    return CLATTN_OK;
}
