/* How a dot product becomes a score: scale, softcap, ALiBi, bias. */
#include "cl/lib/dense.h"
#include "cl/lib/vector.h"

/* Scores are kept as powers of two, which saves a product for each. With a bias they stay natural: the lowest
 * float is a valid bias, and would overflow. */
#define SCORE_PER_NAT (WITH_BIAS ? 1.0F : M_LOG2E_F)
#define NATS_PER_SCORE (WITH_BIAS ? 1.0F : M_LN2_F)
#define LOG2_PER_SCORE (WITH_BIAS ? M_LOG2E_F : 1.0F)

typedef struct score_terms {
    float dot_scale; /* the kernel multiplies either Q or the dot product by this */
    float cap;
    floatv slope;
} score_terms;

BRANCHING score_terms score_terms_of(const work *w) {
    const float softcap = WITH_SOFTCAP ? w->args.softcap : 0;
    const float slope = WITH_ALIBI ? head_entry(w, OPERAND_ALIBI, 0) : 0;
    const score_terms terms = {softcap > 0 ? w->args.scale / softcap : w->args.scale * SCORE_PER_NAT,
                               softcap * SCORE_PER_NAT, (floatv)(slope * SCORE_PER_NAT)};
    return terms;
}

/* p - j. A kernel takes it once per tile and adds small offsets, which is exact up to 2^24. */
BRANCHING float distance_of(const work *w, int i, int j) {
    return (float)(query_position(&w->seq, i) - j);
}

/* Without branches, and good to a few units in the last place near 0 too, where a large cap magnifies any
 * error. There the series serves, since 1 - e would cancel. */
INLINE floatv capped(floatv x) {
    const floatv size = fabs(x), xx = x * x;
    const floatv e = decay(size * (-2 * M_LOG2E_F));
    const floatv series =
        x + x * xx * (-1.0F / 3 + xx * (2.0F / 15 + xx * (-17.0F / 315 + xx * (62.0F / 2835))));
    return size < 0.3F ? series : copysign((1 - e) / (1 + e), x);
}

/* The derivative of a capped score by the score before the cap. */
INLINE floatv softcap_slope(score_terms terms, floatv scaled_dot) {
    if (!WITH_SOFTCAP || terms.cap == 0)
        return 1;
    const floatv share = capped(scaled_dot);
    return 1 - share * share;
}

BRANCHING floatv finish_score(score_terms terms, floatv scaled_dot, floatv distance) {
    floatv score = scaled_dot;
    if (WITH_SOFTCAP && terms.cap > 0)
        score = terms.cap * capped(score);
    if (WITH_ALIBI)
        score -= terms.slope * fabs(distance);
    return score;
}
