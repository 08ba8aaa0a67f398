/* How a dot product becomes a score: scale, softcap, ALiBi, bias. */
#ifndef CLATTN_COMMON_SCORE_H
#define CLATTN_COMMON_SCORE_H

#include "cl/common/dense_mask.h"
#include "cl/common/vector.h"

/* Scores are kept as powers of two, which saves a product for each. With a bias they stay natural: the lowest
 * float is a valid bias, and would overflow. */
#define SCORE_PER_NAT (WITH_BIAS ? 1.0F : M_LOG2E_F)
#define NATS_PER_SCORE (WITH_BIAS ? 1.0F : M_LN2_F)
#define LOG2_PER_SCORE (WITH_BIAS ? M_LOG2E_F : 1.0F)

typedef struct score_terms {
    float dot_scale; /* the kernel multiplies either Q or the dot product by this */
    /* Under a softcap dot_scale is 1, since no one factor keeps every score and every share of the cap in
     * range. */
    float cap, score_per_dot, share_per_dot;
    floatv slope;
} score_terms;

/* For a factor: infinity would make NaN of a zero. */
INLINE float saturated(float x) {
    return SATURATED(x);
}

BRANCHING score_terms score_terms_of(const work *w) {
    /* By its bits, since a subnormal softcap may compare equal to 0. */
    const bool caps = WITH_SOFTCAP && as_int(w->args.softcap) > 0;
    const float softcap = fmax(w->args.softcap, FLT_MIN), scale = saturated(w->args.scale * SCORE_PER_NAT);
    const float slope = WITH_ALIBI ? head_entry(w, OPERAND_ALIBI, 0) : 0;
    const score_terms terms = {caps ? 1 : scale, caps ? saturated(softcap * SCORE_PER_NAT) : 0, scale,
                               saturated(w->args.scale / softcap),
                               (floatv)(saturated(slope * SCORE_PER_NAT))};
    return terms;
}

/* p - j. A kernel takes it once per tile and adds small offsets, which is exact up to 2^24. */
BRANCHING float distance_of(const work *w, int i, int j) {
    return (float)(query_position(&w->seq, i) - j);
}

/* The e in tanh |x| = (1 - e) / (1 + e). */
INLINE floatv tanh_exponential(floatv x) {
    return fast_exp2(fabs(x) * (-2 * M_LOG2E_F));
}

/* cap * tanh(x), given `uncapped` = cap * x. Without branches, and good to a few units in the last place near
 * 0 too, where 1 - e would cancel. There the series of tanh(x) / x scales `uncapped`, so x may underflow. */
INLINE floatv fast_tanh(floatv x, float cap, floatv uncapped) {
    const floatv xx = x * x, e = tanh_exponential(x);
    const floatv series = 1 + xx * (-1.0F / 3 + xx * (2.0F / 15 + xx * (-17.0F / 315 + xx * (62.0F / 2835))));
    return fabs(x) < 0.3F ? uncapped * series : copysign(cap * ((1 - e) / (1 + e)), x);
}

/* The derivative of a capped score by the score before the cap. */
INLINE floatv softcap_slope(score_terms terms, floatv scaled_dot) {
    if (!WITH_SOFTCAP || terms.cap == 0)
        return 1;
    const floatv e = tanh_exponential(scaled_dot * terms.share_per_dot);
    return 4 * e / ((1 + e) * (1 + e));
}

BRANCHING floatv finish_score(score_terms terms, floatv scaled_dot, floatv distance) {
    floatv score = scaled_dot;
    if (WITH_SOFTCAP && terms.cap > 0)
        score = fast_tanh(score * terms.share_per_dot, terms.cap, score * terms.score_per_dot);
    if (WITH_ALIBI)
        score -= terms.slope * fabs(distance);
    return score;
}

#endif
