/* long_sum.h for a CPU's vectors. A running sum takes few terms before it is settled: carried into a second
 * level, which a short walk never touches. */
#ifndef CLATTN_CPU_SETTLED_H
#define CLATTN_CPU_SETTLED_H

#include "cl/cpu/scratch.h"

#include "cl/common/softmax.h"

typedef struct two_levels {
    floatv settled, recent;
} two_levels;

INLINE two_levels settle(floatv settled, floatv recent) {
    const floatv sum = settled + recent;
    const two_levels levels = {sum, LEFT_BEHIND(settled, sum, recent)};
    return levels;
}

/* The second level of a softmax. Its row_max may lag a little, since one that creeps up would round it anew
 * each time. */
typedef struct settled_softmax {
    floatv row_max;
    two_levels row_sum;
} settled_softmax;

/* A softmax and the `count` vectors of its acc, which lie `stride` vectors apart, on both levels. */
typedef struct long_softmax {
    SCRATCH softmax *state;
    SCRATCH floatv *acc;
    SCRATCH settled_softmax *settled;
    SCRATCH floatv *settled_acc;
    int count, stride;
} long_softmax;

INLINE void clear_settled(long_softmax s) {
    s.settled->row_max = -INFINITY;
    s.settled->row_sum.settled = s.settled->row_sum.recent = 0;
    NO_UNROLL
    for (int n = 0; n < s.count; n++)
        s.settled_acc[n * s.stride] = 0;
}

/* Lanes with no new weight stay as they are, so that tiles which are hidden, but walked, change no bit. */
INLINE void settle_softmax(long_softmax s) {
    const floatv row_max = s.state->row_max, old_max = s.settled->row_max,
                 new_max = row_max - old_max > 1 ? row_max : old_max;
    const intv idle = s.state->row_sum == 0;
    const floatv rescale = weight_of(old_max, finite_max(new_max));
    const floatv gain = weight_of(row_max, finite_max(new_max)),
                 loss = weight_of(new_max, finite_max(row_max));
    NO_UNROLL
    for (int n = 0; n < s.count * s.stride; n += s.stride) {
        const two_levels acc = settle(s.settled_acc[n] * rescale, s.acc[n] * gain);
        s.settled_acc[n] = idle ? s.settled_acc[n] : acc.settled;
        s.acc[n] = idle ? s.acc[n] : acc.recent * loss;
    }
    const two_levels before = s.settled->row_sum;
    const two_levels row_sum =
        settle(before.settled * rescale, before.recent * rescale + s.state->row_sum * gain);
    s.settled->row_sum.settled = idle ? before.settled : row_sum.settled;
    s.settled->row_sum.recent = idle ? before.recent : row_sum.recent;
    s.settled->row_max = new_max;
    s.state->row_sum = 0;
}

/* Ends the walk, just after settle_softmax: the first level gets all. */
INLINE void recall_settled(long_softmax s) {
    const floatv rescale = weight_of(s.settled->row_max, finite_max(s.state->row_max));
    NO_UNROLL
    for (int n = 0; n < s.count * s.stride; n += s.stride)
        s.acc[n] += s.settled_acc[n] * rescale;
    s.state->row_sum = s.settled->row_sum.settled * rescale;
}

#endif
