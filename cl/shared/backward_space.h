/* The backward pass's workspace, in floats: a record for each query of each head, and then, for the CPU
 * kernel, one set of sums over the keys for each split. */
#ifndef CLATTN_SHARED_BACKWARD_SPACE_H
#define CLATTN_SHARED_BACKWARD_SPACE_H

#include "cl/shared/arguments.h"

/* A weight and a score's gradient follow for each draft step. */
enum { RECORD_BASE, RECORD_FACTOR, RECORD_DELTA, RECORD_DSINK, RECORD_DRAFTS };

/* Whole registers of any CPU. A block of keys may reach this far past its sequence's end, too. */
enum { SUMS_UNIT = 16 };

INLINE u64 record_floats(const launch_args *args) {
    return RECORD_DRAFTS + 2 * (u64)args->draft_steps;
}

INLINE u64 records_per_head(const launch_args *args) {
    return args->q_tokens ? (u64)args->q_tokens : (u64)args->batch * (u64)args->q_len;
}

/* The sums follow, within SUMS_UNIT floats, at an address that is a multiple of as many. */
INLINE u64 record_total(const launch_args *args) {
    return records_per_head(args) * (u64)args->heads * record_floats(args);
}

/* The row of sums at which sequence b starts, within one key head of one split. */
INLINE u64 first_sum_row(const launch_args *args, int b, int kv_start) {
    return (args->kv_tokens ? (u64)kv_start : (u64)b * (u64)args->kv_len) + (u64)b * SUMS_UNIT;
}

INLINE u64 sum_rows(const launch_args *args) {
    return first_sum_row(args, args->batch, args->kv_tokens);
}

/* dK, then dV. */
#define SUM_ROW_FLOATS(head_dim, value_dim) (ROUND_UP(head_dim, SUMS_UNIT) + ROUND_UP(value_dim, SUMS_UNIT))

#endif
