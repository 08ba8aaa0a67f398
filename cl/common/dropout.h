/* Which weights dropout zeroes. They still count in the row sum. */
#ifndef CLATTN_COMMON_DROPOUT_H
#define CLATTN_COMMON_DROPOUT_H

#include "cl/common/vector.h"
#include "cl/common/work.h"
#include "cl/shared/philox.h"

INLINE bool drops_any(const work *w) {
    return WITH_DROPOUT && w->args.drop_below;
}

/* What the weights that remain are multiplied by. */
INLINE float dropout_gain(const work *w) {
    return WITH_DROPOUT ? w->args.dropout_gain : 1;
}

/* The random words of query i of head h, for the four keys from 4 * `four`. */
BRANCHING philox_block draw_four(const work *w, uintv h, uintv i, uintv four) {
    const philox_block counter = {four, i, h, (uintv)((uint)w->b)};
    return philox(counter, w->args.seed);
}

/* A macro, for vectors. */
#define DROPS(w, word) ((word) < (w)->args.drop_below)

BRANCHING bool is_dropped(const work *w, int i, int j) {
    return drops_any(w) &&
           DROPS(w, FIRST_LANE(nth_word(draw_four(w, (uint)w->h, (uint)i, (uint)j / 4), j % 4)));
}

/* What dropout multiplies one weight by. */
INLINE float dropout_factor(const work *w, int i, int j) {
    return is_dropped(w, i, j) ? 0 : dropout_gain(w);
}

#endif
