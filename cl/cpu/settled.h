/* long_sum.h for a CPU's vectors. A running sum takes few terms before it is settled: carried into a second
 * level, which a short walk never touches. */
#ifndef CLATTN_CPU_SETTLED_H
#define CLATTN_CPU_SETTLED_H

#include "cl/common/softmax.h"
#include "cl/cpu/scratch.h"

typedef struct two_levels {
    floatv settled, recent;
} two_levels;

INLINE two_levels settle(floatv settled, floatv recent) {
    const floatv sum = settled + recent;
    const two_levels levels = {sum, LEFT_BEHIND(settled, sum, recent)};
    return levels;
}

/* The second level of a softmax. Its top may lag a little, since a top that creeps up would round it anew
 * each time. */
typedef struct settled_softmax {
    floatv top;
    two_levels total;
} settled_softmax;

/* A softmax and its `count` weighted sums, which lie `stride` vectors apart, on both levels. */
typedef struct long_softmax {
    SCRATCH softmax *state;
    SCRATCH floatv *sums;
    SCRATCH settled_softmax *settled;
    SCRATCH floatv *settled_sums;
    int count, stride;
} long_softmax;

INLINE void clear_settled(long_softmax s) {
    s.settled->top = -INFINITY;
    s.settled->total.settled = s.settled->total.recent = 0;
    NO_UNROLL
    for (int n = 0; n < s.count; n++)
        s.settled_sums[n * s.stride] = 0;
}

/* Lanes with no new weight stay as they are, so that tiles which are hidden, but walked, change no bit. */
INLINE void settle_softmax(long_softmax s) {
    const floatv top = s.state->top, old_top = s.settled->top, new_top = top - old_top > 1 ? top : old_top;
    const intv idle = s.state->total == 0;
    const floatv shrink = weight_of(old_top, baseline(new_top));
    const floatv gain = weight_of(top, baseline(new_top)), loss = weight_of(new_top, baseline(top));
    NO_UNROLL
    for (int n = 0; n < s.count * s.stride; n += s.stride) {
        const two_levels sums = settle(s.settled_sums[n] * shrink, s.sums[n] * gain);
        s.settled_sums[n] = idle ? s.settled_sums[n] : sums.settled;
        s.sums[n] = idle ? s.sums[n] : sums.recent * loss;
    }
    const two_levels before = s.settled->total;
    const two_levels total = settle(before.settled * shrink, before.recent * shrink + s.state->total * gain);
    s.settled->total.settled = idle ? before.settled : total.settled;
    s.settled->total.recent = idle ? before.recent : total.recent;
    s.settled->top = new_top;
    s.state->total = 0;
}

/* Ends the walk, just after settle_softmax: the first level gets all. */
INLINE void recall_settled(long_softmax s) {
    const floatv shrink = weight_of(s.settled->top, baseline(s.state->top));
    NO_UNROLL
    for (int n = 0; n < s.count * s.stride; n += s.stride)
        s.sums[n] += s.settled_sums[n] * shrink;
    s.state->total = s.settled->total.settled * shrink;
}

#endif
