/* One call of the library, checked against the oracle.
 *
 *     trial t = trial_new(layer, 2, 30, 50, seed);
 *     t.problem.rules.window = 7;
 *     t.places[OUT].on_host = true;
 *     trial_check(&t);
 *
 * The problem says what to compute and the places say where its operands lie, so the oracle knows nothing
 * of memory. A new way to store keys belongs in stage.c, and a new operand in the list below. */
#ifndef HARNESS_TRIAL_H
#define HARNESS_TRIAL_H

#include "harness/layer.h"
#include "harness/random.h"
#include "harness/storage.h"
#include "oracle/attention.h"

typedef enum operand {
    Q,
    K,
    V,
    OUT,
    LSE,
    MASK,
    BIAS,
    ALIBI,
    SINKS,
    Q_LENS,
    KV_LENS,
    LEFT_PAD,
    PREFIXES,
    OPERAND_COUNT
} operand;

/* As the fields of clattn_args are named. */
extern const char *const operand_names[OPERAND_COUNT];

typedef struct trial {
    const layer *layer;
    uint64_t seed;
    generator random;
    problem problem;
    placement places[OPERAND_COUNT];
    bool without_lse;
    bool all_tables; /* pass the per-sequence lengths and padding even where they equal their defaults */

    /* Set by trial_stage. `args` points into the trial, which must not move afterwards. */
    storage stored[OPERAND_COUNT];
    clattn_distances distances;
    clattn_args args;

    result got, expected; /* set by trial_collect */
} trial;

/* Random Q, K and V that the layer's types hold exactly, in whole sequences with no mask. */
trial trial_new(const layer *l, int batch, int q_len, int kv_len, uint64_t seed);
void trial_free(trial *t);

void trial_place_all(trial *t, placement where);

/* Lays the operands out, with NaN in the keys that no query sees and in the queries past the end. */
void trial_stage(trial *t);

/* Calls clattn_forward_host if any operand is on the host, and else clattn_forward. */
void trial_run(trial *t);

/* Reads the results back, checks every guard, and asks the oracle. */
void trial_collect(trial *t);

/* Holds the collected results to the layer's tolerance. */
void trial_compare_sequence(const trial *t, int b);

/* Collects, compares every sequence, and frees. */
void trial_finish(trial *t);

/* Stages, runs and finishes. */
void trial_check(trial *t);

/* The same with Q = 0 and V the identity, repeated if there are more keys than columns. The output is then
 * the mask and exp(lse) counts the visible keys, so that no tolerance can hide one key among many. */
void trial_check_visible_keys(trial *t);

#endif
