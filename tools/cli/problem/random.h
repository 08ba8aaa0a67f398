/* Contents for tensors, the same on every run and every machine. */
#ifndef CLI_RANDOM_H
#define CLI_RANDOM_H

#include "problem/problem.h"

/* Value number `index` of a stream: uniform, with mean 0 and variance 1, and never 0, on which some
 * hardware saves power and so runs faster. */
float random_value(uint32_t stream, uint32_t index);

/* Puts the values in a random order. */
void shuffle(int32_t *values, int32_t count);

bool add_random_tensor(problem *work, tensor_id id, clattn_layout layout, scope *owner, clattn_error *error);

/* For outputs, where NaN exposes any element that a kernel leaves unwritten. */
bool add_nan_tensor(problem *work, tensor_id id, clattn_layout layout, scope *owner, clattn_error *error);

/* Puts NaN in each row of K and V that no query sees, where it must change nothing. */
bool poison_unseen_keys(const problem *work, scope *owner, clattn_error *error);

#endif
