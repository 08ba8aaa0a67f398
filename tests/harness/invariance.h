/* A sequence's results must not depend on the company that it keeps. */
#ifndef HARNESS_INVARIANCE_H
#define HARNESS_INVARIANCE_H

#include "harness/layer.h"
#include "oracle/mask.h"

/* Runs a sequence alone, alone again, and in several batches, and compares every bit of out and lse. */
void check_batch_invariance(const layer *l, int q_len, int kv_len, mask_rules rules);

#endif
