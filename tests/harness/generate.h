/* Random parts for trials. */
#ifndef HARNESS_GENERATE_H
#define HARNESS_GENERATE_H

#include "harness/trial.h"

/* Fills the tensor with values that the type holds exactly, and returns it. */
tensor randomised(generator *g, tensor t, clattn_type type, double low, double high);

/* The first two broadcast along axes of their own choice, and hide about a quarter of the pairs. */
void add_mask(trial *t);
void add_bias(trial *t);
void add_alibi(trial *t);
void add_sinks(trial *t);

/* A trial with every operand present, for a layer with all features: 2 sequences, 5 queries and 7 keys. */
trial complete_trial(const layer *l, placement where);

/* Any lengths up to `longest`, any mask, any of the layer's features, and any placement. */
trial random_trial(const layer *l, int longest, uint64_t seed);

#endif
