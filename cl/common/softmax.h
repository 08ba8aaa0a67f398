/* The online softmax: a row's weights so far are relative to its top score so far. */
#ifndef CLATTN_COMMON_SOFTMAX_H
#define CLATTN_COMMON_SOFTMAX_H

#include "cl/common/dropout.h"
#include "cl/common/long_sum.h"
#include "cl/common/score.h"

typedef struct softmax {
    floatv top;   /* -inf until the row sees a key */
    floatv total; /* of the weights */
} softmax;

INLINE softmax empty_softmax(void) {
    const softmax state = {(floatv)(-INFINITY), (floatv)(0)};
    return state;
}

/* What weights are relative to. Never -inf, since -inf - -inf is NaN. */
INLINE floatv baseline(floatv top) {
    return top == -INFINITY ? 0 : top;
}

INLINE floatv weight_of(floatv score, floatv base) {
    return decay((score - base) * LOG2_PER_SCORE);
}

/* Takes in the top of some new scores. Returns the factor that all earlier weights shrink by, which the
 * caller applies to its weighted sums. */
BRANCHING floatv raise_top(softmax *state, floatv top) {
    top = larger(top, state->top);
    const floatv shrink = weight_of(state->top, baseline(top));
    state->top = top;
    state->total *= shrink;
    return shrink;
}

/* A top may lag behind the scores by this much. Sums are then almost never rescaled, which is faster, and
 * spares them a rounding at every key when the scores creep upwards. */
#define TOP_SLACK (8 / LOG2_PER_SCORE)

INLINE floatv lagging_top(softmax state, floatv top) {
    return top - state.top > TOP_SLACK ? top : state.top;
}

/* For a total that is a long sum. Returns the factor that earlier weights have shrunk by since the last
 * carry. */
INLINE floatv carry_total(softmax *earlier, softmax *recent) {
    const floatv shrink = raise_top(earlier, recent->top), before = earlier->total;
    earlier->total += recent->total;
    recent->total = LEFT_BEHIND(before, earlier->total, recent->total);
    return shrink;
}

typedef struct lane_results {
    floatv factor; /* from a weighted sum to the output */
    floatv lse;
} lane_results;

/* Ends the softmax. The sink joins here, so that it counts once. */
INLINE lane_results normalise_lanes(const work *w, softmax state) {
    const float sink = head_entry(w, OPERAND_SINKS, -INFINITY);
    const floatv top = state.top * NATS_PER_SCORE;
    const floatv lead = top - sink; /* of the top key over the sink */
    const floatv lesser_share = exp(-fabs(lead));
    const floatv key_share = lead >= 0 ? 1 : lesser_share;
    const floatv denominator = state.total * key_share + (lead >= 0 ? lesser_share : 1);
    const lane_results results = {state.total == 0 ? 0 : key_share / denominator,
                                  state.total == 0 ? sink : fmax(top, sink) + log(denominator)};
    return results;
}

typedef struct row_result {
    float factor, lse;
} row_result;

/* The same for query i alone, which may lie past the sequence's end. */
BRANCHING row_result normalise_row(const work *w, int i, float top, float total) {
    const softmax state = {(floatv)(top), (floatv)(i < w->seq.q_len ? total : 0)};
    const lane_results lanes = normalise_lanes(w, state);
    const row_result result = {FIRST_LANE(lanes.factor), FIRST_LANE(lanes.lse)};
    return result;
}

/* The same, with dropout's gain in the factor. */
INLINE row_result finish_row(const work *w, int i, float top, float total) {
    row_result result = normalise_row(w, i, top, total);
    result.factor *= dropout_gain(w);
    return result;
}

/* A row that sees nothing is 0, whatever its neighbours' keys left in its sums. A macro, for vectors. */
#define OUTPUT_OF(result, weighted_sums) ((result).factor == 0 ? 0 : (weighted_sums) * (result).factor)

BRANCHING void store_lse(const work *w, int i, float lse) {
    if (given(w, OPERAND_LSE) && w->slice == 0)
        *(global float *)query_row(w, OPERAND_LSE, i) = lse;
}

#endif
