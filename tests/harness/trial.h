/* One call of the library, checked against the oracle.
 *
 *     trial t = trial_new(layer, 2, 30, 50, seed);
 *     t.problem.rules.window = 7;
 *     t.places[OUT].on_host = true;
 *     trial_check(&t);
 *
 * The problem says what to compute and the arrangement and the places say where its operands lie, so the
 * oracle knows nothing of memory. A new operand belongs in the list below, and in stage.c. */
#ifndef HARNESS_TRIAL_H
#define HARNESS_TRIAL_H

#include "harness/arrangement.h"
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
    CU_Q,
    CU_KV,
    PAGE_TABLE,
    AUX,
    OPERAND_COUNT
} operand;

/* As the fields of clattn_args are named. */
extern const char *const operand_names[OPERAND_COUNT];

typedef struct trial {
    const layer *layer;
    uint64_t seed;
    generator random;
    problem problem;
    arrangement arrangement;
    placement places[OPERAND_COUNT];
    bool without_lse;
    bool with_summary; /* for clattn_forward; clattn_forward_host makes its own */
    bool all_tables;   /* pass the per-sequence lengths and padding even where they equal their defaults */

    /* Set by trial_stage. `args` points into the trial, which must not move afterwards. */
    storage stored[OPERAND_COUNT];
    clattn_distances distances;
    clattn_args args;

    result got, expected; /* padded, however the queries lie */
} trial;

/* Random Q, K and V that the layer's types hold exactly, in whole sequences with no mask. */
trial trial_new(const layer *l, int batch, int q_len, int kv_len, uint64_t seed);
void trial_free(trial *t);

/* The same with these sequences, in the smallest tensors that hold them. */
trial trial_of(const layer *l, const sequence *sequences, int batch, uint64_t seed);

void trial_place_all(trial *t, placement where);

/* Lays the operands out, with NaN in the keys that no query sees and in the queries past the end. */
void trial_stage(trial *t);

/* Enqueues a summary of the staged masks, in a scratch buffer; NULL if the plan has no use for one. */
cl_mem trial_summarise(const trial *t);

/* Calls clattn_forward_host if any operand is on the host, and else clattn_forward. */
void trial_run(trial *t);

/* Reads the results back and checks every guard. */
void trial_read_back(trial *t);

/* The same, and asks the oracle. */
void trial_collect(trial *t);

/* Holds the collected results to the layer's tolerance. */
void trial_compare_sequence(const trial *t, int b);

/* The same for every sequence. Tokens that belong to none must be untouched. */
void trial_compare(const trial *t);

/* Collects, compares and frees. */
void trial_finish(trial *t);

/* Stages, runs and finishes. */
void trial_check(trial *t);

/* The same with Q = 0 and V the identity, repeated if there are more keys than columns. The output is then
 * the mask and exp(lse) counts the visible keys, so that no tolerance can hide one key among many. */
void trial_check_visible_keys(trial *t);

#endif
