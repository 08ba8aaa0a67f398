/* Random parts for trials. */
#ifndef HARNESS_GENERATE_H
#define HARNESS_GENERATE_H

#include "harness/trial.h"

/* Fills the tensor with values that the type holds exactly, and returns it. */
tensor randomised(generator *g, tensor t, clattn_type type, double low, double high);

/* The first two broadcast along axes of their own choice, and hide about a quarter of the pairs. */
void add_mask(trial *t);
void add_bias(trial *t);
void add_bias_scales(trial *t);
void add_alibi(trial *t);
void add_sinks(trial *t);

/* With a seed of 64 random bits. */
void add_dropout(trial *t, float chance);

/* Does nothing to a trial without gradients. */
void add_dlse(trial *t);

/* Makes drafts of the last keys, and takes them off the sequences, which must have been whole. */
void add_drafts(trial *t, int steps);

/* For a layer with STEERED_MASK_FN. The documents have random lengths, from half of `longest` up. */
void add_stripes(trial *t);
void add_documents(trial *t, int longest);

/* A trial with every operand present, for a layer with all features: 2 sequences, 5 queries and 7 keys. */
trial complete_trial(const layer *l, placement where);

/* Any mask, arrangement and placement, and any of the layer's features. Lengths go up to `longest`, and
 * those of a cache under a few queries to several times that. */
trial random_trial(const layer *l, int longest, uint64_t seed);

#endif
