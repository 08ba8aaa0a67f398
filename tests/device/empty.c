/* No sequences, no queries, no keys, and none that a query sees. */
#include "device/cases.h"

#include "harness/checks.h"
#include "harness/generate.h"

#include <float.h>

void empty_extents(void **state) {
    const int extents[][3] = {{0, 3, 4}, {2, 0, 4}, {2, 3, 0}};
    for (int n = 0; n < COUNT(extents); n++)
        for (int on_host = 0; on_host <= 1; on_host++) {
            trial t = trial_new(*state, extents[n][0], extents[n][1], extents[n][2], n);
            trial_place_all(&t, (placement){.on_host = on_host});
            if (on_host)
                add_sinks(&t);
            trial_check(&t);
        }
}

enum { NO_SINKS, SINKS_AT_RANDOM, LOWEST_SINKS, SINK_KINDS };

/* The first queries stand before the first key. Where the layer can, a mask hides all from others, drafts
 * too. */
static void check_idle_queries(const layer *l, int sinks, int draft_steps) {
    enum { QUERIES = 21 };
    trial t = trial_new(l, 2, QUERIES, QUERIES * (1 + draft_steps), sinks);
    problem *p = &t.problem;
    p->rules.causal = true;
    add_drafts(&t, draft_steps);
    p->sequences[1] = (sequence){.q_len = QUERIES, .kv_len = QUERIES - 6, .left_pad = 6};
    if (l->options.features & CLATTN_WITH_MASK) {
        p->mask = tensor_new(1, p->q.heads, QUERIES, p->k.rows);
        for (size_t n = 0; n < tensor_count(&p->mask); n++)
            p->mask.values[n] = n / p->k.rows % 4 != 1;
    }
    if (sinks != NO_SINKS)
        add_sinks(&t);
    if (sinks == LOWEST_SINKS)
        tensor_fill(&p->sinks, -FLT_MAX);
    add_dlse(&t);
    p->with_weights = l->options.features & CLATTN_WITH_WEIGHTS;
    t.spoils_idle_queries = true;
    trial_check(&t);
}

void queries_that_see_nothing(void **state) {
    const layer *l = *state;
    for (int sinks = 0; sinks < SINK_KINDS; sinks++) {
        check_idle_queries(l, sinks, 0);
        if (l->options.features & CLATTN_WITH_DRAFTS)
            check_idle_queries(l, sinks, 2);
    }
}
