/* The layouts of the workspace, in floats. The host sizes it, and the kernels address it, by these. */
#ifndef CLATTN_SHARED_WORKSPACE_H
#define CLATTN_SHARED_WORKSPACE_H

#include "cl/shared/arguments.h"

/* ---- Split-KV: a partial result for each split of each query of each head ---- */

/* What follows the accumulator in a partial result. The ticket's two words are for cpu/last_split.h. */
enum { AFTER_ACC_ROW_MAX, AFTER_ACC_ROW_SUM, AFTER_ACC_TICKET, AFTER_ACC_FLOATS = AFTER_ACC_TICKET + 2 };

/* Only sequences with up to `few` queries are split. */
INLINE int partial_rows_per_head(const launch_args *args, int few) {
    return args->q_len < few ? args->q_len : few;
}

/* ---- The backward pass: a record for each query of each head, then on a CPU each split's accumulators of dK
 * and dV ---- */

enum {
    RECORD_BASE,
    RECORD_FACTOR,
    RECORD_DELTA,
    RECORD_SINK_SHARE,
    RECORD_DRIFT, /* these three are for drift.h */
    RECORD_PEAK,
    RECORD_PEAK_KEY,
    RECORD_DRAFTS /* a weight and a score's gradient for each draft step */
};

/* The columns of the bias's gradient that one work-group takes. */
enum { DBIAS_COLUMNS = 256 };

/* Whole registers of any CPU. A block of keys may reach this far past its sequence's end, too. */
enum { DKV_UNIT = 16 };

INLINE u64 record_floats(const launch_args *args) {
    return RECORD_DRAFTS + 2 * (u64)args->draft_steps;
}

INLINE u64 records_per_head(const launch_args *args) {
    return args->q_tokens ? (u64)args->q_tokens : (u64)args->batch * (u64)args->q_len;
}

/* The accumulators follow, within DKV_UNIT floats, at an address that is a multiple of as many. */
INLINE u64 all_record_floats(const launch_args *args) {
    return records_per_head(args) * (u64)args->heads * record_floats(args);
}

/* The row of accumulators at which sequence b starts, within one key head of one split. */
INLINE u64 first_dkv_row(const launch_args *args, int b, int kv_start) {
    return (args->kv_tokens ? (u64)kv_start : (u64)b * (u64)args->kv_len) + (u64)b * DKV_UNIT;
}

INLINE u64 dkv_rows(const launch_args *args) {
    return first_dkv_row(args, args->batch, args->kv_tokens);
}

/* dK, then dV. */
#define DKV_ROW_FLOATS(head_dim, value_dim) (ROUND_UP(head_dim, DKV_UNIT) + ROUND_UP(value_dim, DKV_UNIT))

#endif
