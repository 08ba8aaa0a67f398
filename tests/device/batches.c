/* Sequences of very different lengths in one call. */
#include "device/cases.h"

#include "harness/checks.h"
#include "harness/generate.h"
#include "harness/invariance.h"

/* As a server sees it: prompts, single tokens, a few drafts, and places that are free. */
static trial mixed_batch(const layer *l, int prompt, mask_rules rules, arrangement a) {
    const sequence sequences[] = {{0},
                                  {.q_len = 1, .kv_len = 50},
                                  {.q_len = prompt, .kv_len = prompt},
                                  {.kv_len = 6},
                                  {.q_len = 3, .kv_len = 33},
                                  {.q_len = 2},
                                  {.q_len = 11, .kv_len = 37},
                                  {0}};
    trial t = trial_of(l, sequences, COUNT(sequences), 1);
    t.problem.rules = rules;
    t.arrangement = a;
    return t;
}

void packed_batches(void **state) {
    const layer *l = *state;
    const arrangement arrangements[] = {{.packed_queries = true, .keys = PACKED},
                                        {.packed_queries = true, .spare = 2},
                                        {.keys = PACKED, .spare = 1}};
    trial keys = mixed_batch(l, l->info.tile_rows + 3, (mask_rules){.window = 21}, arrangements[0]);
    trial_check_visible_keys(&keys);

    for (int n = 0; n < COUNT(arrangements); n++)
        for (int on_host = 0; on_host <= 1; on_host++) {
            trial t = mixed_batch(l, 20, (mask_rules){.causal = true}, arrangements[n]);
            t.places[CU_Q].on_host = t.places[CU_KV].on_host = on_host;
            add_sinks(&t);
            trial_check(&t);
        }
}

void batch_invariance(void **state) {
    check_batch_invariance(*state, 2, 700, (mask_rules){.causal = true});
    check_batch_invariance(*state, 19, 140, (mask_rules){.window = 90, .keep_first = 3});
}
