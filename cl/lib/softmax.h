/* The online softmax: a row's weights so far are relative to its top score so far. */
#include "cl/lib/dropout.h"
#include "cl/lib/score.h"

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

typedef struct row_result {
    float factor; /* from a weighted sum to the output */
    float lse;
} row_result;

/* Ends query i's softmax. The sink joins here, so that it counts once. */
BRANCHING row_result normalise_row(const work *w, int i, float top, float total) {
    const float sink = head_entry(w, OPERAND_SINKS, -INFINITY);
    row_result result = {0, sink};
    if (i < w->seq.q_len && total != 0) {
        const float lead = top * NATS_PER_SCORE - sink; /* of the top key over the sink */
        const float lesser_share = exp(-fabs(lead));
        const float key_share = lead >= 0 ? 1 : lesser_share;
        const float denominator = total * key_share + (lead >= 0 ? lesser_share : 1);
        result.factor = key_share / denominator;
        result.lse = fmax(top * NATS_PER_SCORE, sink) + log(denominator);
    }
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

BRANCHING void store_lse(const work *w, int i, row_result result) {
    if (given(w, OPERAND_LSE) && w->slice == 0)
        *(global float *)query_row(w, OPERAND_LSE, i) = result.lse;
}
