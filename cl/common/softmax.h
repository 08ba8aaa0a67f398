/* The online softmax. A row's weights so far are exp(score - row_max), row_sum is their sum, and the kernel's
 * `acc` is the sum of the values under them. When row_max rises, row_sum and acc are rescaled. */
#ifndef CLATTN_COMMON_SOFTMAX_H
#define CLATTN_COMMON_SOFTMAX_H

#include "cl/common/dropout.h"
#include "cl/common/long_sum.h"
#include "cl/common/score.h"

typedef struct softmax {
    floatv row_max; /* -inf until the row sees a key */
    floatv row_sum; /* of the weights */
} softmax;

INLINE softmax empty_softmax(void) {
    const softmax state = {(floatv)(-INFINITY), (floatv)(0)};
    return state;
}

/* What weights are relative to. Never -inf, since -inf - -inf is NaN. */
INLINE floatv finite_max(floatv row_max) {
    return row_max == -INFINITY ? 0 : row_max;
}

INLINE floatv weight_of(floatv score, floatv base) {
    return fast_exp2((score - base) * LOG2_PER_SCORE);
}

/* Takes in the maximum of some new scores. Returns the factor by which the caller must rescale its acc. */
BRANCHING floatv raise_max(softmax *state, floatv new_max) {
    new_max = larger(new_max, state->row_max);
    const floatv rescale = weight_of(state->row_max, finite_max(new_max));
    state->row_max = new_max;
    state->row_sum *= rescale;
    return rescale;
}

/* row_max may lag behind the scores by this much. acc is then almost never rescaled, which is faster, and
 * spares it a rounding at every key when the scores creep upwards. */
#define RESCALE_THRESHOLD (8 / LOG2_PER_SCORE)

INLINE floatv lagging_max(softmax state, floatv tile_max) {
    return tile_max - state.row_max > RESCALE_THRESHOLD ? tile_max : state.row_max;
}

/* For a row_sum that is a long sum. Returns the factor that earlier weights have been rescaled by since the
 * last carry. */
INLINE floatv carry_row_sum(softmax *earlier, softmax *recent) {
    const floatv rescale = raise_max(earlier, recent->row_max), before = earlier->row_sum;
    earlier->row_sum += recent->row_sum;
    recent->row_sum = LEFT_BEHIND(before, earlier->row_sum, recent->row_sum);
    return rescale;
}

typedef struct lane_results {
    floatv factor; /* from acc to the output */
    floatv lse;
} lane_results;

/* Ends the softmax. The sink joins here, so that it counts once. */
INLINE lane_results normalise_lanes(const work *w, softmax state) {
    const float sink = head_entry(w, OPERAND_SINKS, -INFINITY);
    const floatv row_max = state.row_max * NATS_PER_SCORE;
    const floatv lead = row_max - sink; /* of the highest key over the sink */
    const floatv lesser_share = exp(-fabs(lead));
    const floatv key_share = lead >= 0 ? 1 : lesser_share;
    const floatv denominator = state.row_sum * key_share + (lead >= 0 ? lesser_share : 1);
    const lane_results results = {state.row_sum == 0 ? 0 : key_share / denominator,
                                  state.row_sum == 0 ? sink : fmax(row_max, sink) + log(denominator)};
    return results;
}

typedef struct row_result {
    float factor, lse;
} row_result;

/* The same for query i alone, which may lie past the sequence's end. */
BRANCHING row_result normalise_row(const work *w, int i, float row_max, float row_sum) {
    const softmax state = {(floatv)(row_max), (floatv)(i < w->seq.q_len ? row_sum : 0)};
    const lane_results lanes = normalise_lanes(w, state);
    const row_result result = {FIRST_LANE(lanes.factor), FIRST_LANE(lanes.lse)};
    return result;
}

/* What a sum of V, as it is stored, is multiplied by. */
INLINE float value_scale(const work *w) {
    return V_TYPE == TYPE_F8_E4M3 ? w->args.v_scale : 1;
}

INLINE float output_gain(const work *w) {
    return dropout_gain(w) * value_scale(w);
}

/* As normalise_row, with that gain in the factor. */
INLINE row_result finish_row(const work *w, int i, float row_max, float row_sum) {
    row_result result = normalise_row(w, i, row_max, row_sum);
    result.factor *= output_gain(w);
    return result;
}

/* A row that sees nothing is 0, whatever its neighbours' keys left in its acc. A macro, for vectors. */
#define OUTPUT_OF(result, acc) ((result).factor == 0 ? 0 : (acc) * (result).factor)

BRANCHING void store_lse(const work *w, int i, float lse) {
    if (given(w, OPERAND_LSE) && w->slice == 0)
        *(global float *)query_row(w, OPERAND_LSE, i) = lse;
}

#endif
