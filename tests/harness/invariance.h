/* A sequence's results must not depend on the company that it keeps. */
#ifndef HARNESS_INVARIANCE_H
#define HARNESS_INVARIANCE_H

#include "harness/trial.h"

/* Runs a sequence alone, alone again, and in several batches, and compares every bit of out and lse. */
void check_batch_invariance(const layer *l, int q_len, int kv_len, mask_rules rules);

/* Whether the batch's last sequence got the out and lse of the one that ran alone. */
bool has_same_bits(const trial *batch, const trial *alone);

#endif
