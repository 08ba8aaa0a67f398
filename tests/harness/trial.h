/* One call of the library, checked against the oracle.
 *
 *     trial t = trial_new(layer, 2, 30, 50, seed);
 *     t.problem.rules.window = 7;
 *     t.places[OUT].on_host = true;
 *     trial_check(&t);
 *
 * The problem says what to compute and the arrangement and the places say where its operands lie, so the
 * oracle knows nothing of memory. On a layer with CLATTN_WITH_BACKWARD, a trial goes on to the backward pass.
 */
#ifndef HARNESS_TRIAL_H
#define HARNESS_TRIAL_H

#include "harness/arrangement.h"
#include "harness/layer.h"
#include "harness/operands.h"
#include "harness/random.h"
#include "harness/storage.h"

typedef struct trial {
    const layer *layer;
    uint64_t seed;
    generator random;
    problem problem;
    arrangement arrangement;
    placement places[OPERAND_COUNT];
    bool without_lse, without_dsinks;
    bool with_summary; /* for clattn_forward; clattn_forward_host makes its own */
    bool all_tables;   /* pass the per-sequence lengths and padding even where they equal their defaults */
    bool spoils_idle_queries; /* NaN in Q and dout wherever a query sees nothing, as well as past the end */
    bool spares_unused_rows;  /* no NaN in the keys that no query sees, nor past the end */
    bool workspace_on_host;   /* in the caller's own memory, aligned to a float and no more */
    double extra_tolerance;   /* for a problem whose scores float32 cannot hold to the usual one */

    /* Set by trial_stage. `args` points into the trial, which must not move afterwards. */
    storage stored[OPERAND_COUNT];
    clattn_distances distances;
    clattn_args args;
    clattn_gradients gradients;

    result got, expected; /* padded, however the sequences lie */
} trial;

/* Random Q, K, V and dout that the layer's types hold exactly, in whole sequences with no mask. */
trial trial_new(const layer *l, int batch, int q_len, int kv_len, uint64_t seed);
void trial_free(trial *t);

/* The same with these sequences, in the smallest tensors that hold them. */
trial trial_of(const layer *l, const sequence *sequences, int batch, uint64_t seed);

void trial_place_all(trial *t, placement where);

bool trial_is_packed(const trial *t, operand which);

/* An operand's field among the staged arguments: below FIRST_ARRAY a tensor, and from there on an array. */
clattn_tensor *trial_tensor(trial *t, operand which);
clattn_array *trial_array(trial *t, operand which);

/* Lays the operands out, with NaN in the keys that no query sees and in the queries past the end. */
void trial_stage(trial *t);

/* Enqueues a summary of the staged masks, in a scratch buffer; NULL if the plan has no use for one. */
cl_mem trial_summarise(const trial *t);

/* Each calls the function for the host if any operand is there, and else enqueues and waits. */
void trial_forward(const trial *t);
void trial_backward(const trial *t);

/* The first, and the second too if the problem has a dout. */
void trial_run(trial *t);

/* Reads the results back and checks every guard. */
void trial_read_back(trial *t);

/* The same, and asks the oracle. */
void trial_collect(trial *t);

/* Stages, runs and collects. */
void trial_evaluate(trial *t);

/* The largest error allowed in an output, from the layer's tolerance and the expected values. */
double trial_allowance(const trial *t, operand which);

/* Holds the collected results to that. Weights of hidden pairs and gradients of unused rows must be 0. */
void trial_compare_sequence(const trial *t, int b);

/* The same for every sequence, and for dbias and dsinks. Tokens of no sequence must be untouched. */
void trial_compare(const trial *t);

/* Collects, compares and frees. */
void trial_finish(trial *t);

/* Stages, runs and finishes. */
void trial_check(trial *t);

/* The same with Q = 0 and V the identity, repeated if there are more keys than columns. The output is then
 * the mask and exp(lse) counts the visible keys, so that no tolerance can hide one key among many.
 * The gradients are made to show the mask as well. */
void trial_check_visible_keys(trial *t);

#endif
