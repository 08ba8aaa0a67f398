/* Sequences of very different lengths in one call. */
#include "device/cases.h"

#include "harness/checks.h"
#include "harness/generate.h"
#include "harness/invariance.h"

#include <math.h>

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
                                        {.keys = PACKED, .spare = 1},
                                        {.packed_queries = true, .keys = PACKED, .gap = 37}};
    trial keys = mixed_batch(l, l->tile_rows + 3, (mask_rules){.window = 21}, arrangements[0]);
    trial_check_visible_keys(&keys);

    for (int n = 0; n < COUNT(arrangements); n++)
        for (int on_host = 0; on_host <= 1; on_host++) {
            trial t = mixed_batch(l, 20, (mask_rules){.causal = true}, arrangements[n]);
            t.places[CU_Q].on_host = t.places[CU_KV].on_host = on_host;
            add_sinks(&t);
            trial_check(&t);
        }
}

/* A grid of every sequence by the longest would be nearly all idle, so work is dealt out by tokens. */
void one_long_sequence_among_short_ones(void **state) {
    const layer *l = *state;
    for (int longest = 0; longest < MAX_BATCH; longest += MAX_BATCH - 1) {
        sequence sequences[MAX_BATCH];
        for (int b = 0; b < MAX_BATCH; b++)
            sequences[b] =
                (sequence){.q_len = b == longest ? 2 * l->tile_rows + 1 : b % 4, .kv_len = 1 + b % 7};
        trial t = trial_of(l, sequences, MAX_BATCH, longest);
        t.arrangement = (arrangement){.packed_queries = true, .keys = longest % 2 ? PADDED : PACKED};
        add_sinks(&t);
        trial_check(&t);
    }
}

void batch_invariance(void **state) {
    check_batch_invariance(*state, 2, 700, (mask_rules){.causal = true});
    check_batch_invariance(*state, 19, 140, (mask_rules){.window = 90, .keep_first = 3});
}

static void spoil_sequence(tensor *t, int b, double value) {
    for (size_t n = 0; t->values && n < (size_t)t->heads * t->rows * t->columns; n++)
        tensor_row(t, b, 0, 0)[n] = value;
}

/* When packed, the tiles of its neighbours reach into the spoilt sequence. */
void nan_stays_in_its_sequence(void **state) {
    enum { SPOILT = 4 };
    for (int variant = 0; variant < 4; variant++) {
        const arrangement a = {.packed_queries = variant % 2, .keys = variant % 2 ? PACKED : PADDED};
        trial t = mixed_batch(*state, 20, (mask_rules){.causal = true}, a);
        tensor *inputs[] = {&t.problem.q, &t.problem.k, &t.problem.v, &t.problem.dout};
        for (int n = 0; n < COUNT(inputs); n++)
            spoil_sequence(inputs[n], SPOILT, variant / 2 ? INFINITY : NAN);
        trial_evaluate(&t);
        for (int b = 0; b < t.problem.q.batch; b++)
            if (b != SPOILT)
                trial_compare_sequence(&t, b);
        trial_free(&t);
    }
}
