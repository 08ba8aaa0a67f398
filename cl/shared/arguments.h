/* What the host passes to every kernel: one `launch_args`, then one buffer, or null, per operand. */
#ifndef CLATTN_SHARED_ARGUMENTS_H
#define CLATTN_SHARED_ARGUMENTS_H

#include "cl/shared/mask.h"

/* The values of clattn_type. */
#define TYPE_F32 1
#define TYPE_F16 2
#define TYPE_BF16 3

#define FOR_EACH_TENSOR(X) X(Q) X(K) X(V) X(OUT) X(LSE) X(MASK) X(BIAS)
#define FOR_EACH_ARRAY(X) X(Q_LENS) X(KV_LENS) X(LEFT_PAD) X(PREFIXES) X(ALIBI) X(SINKS)
#define FOR_EACH_OPERAND(X) FOR_EACH_TENSOR(X) FOR_EACH_ARRAY(X)

#define OPERAND_NAME(name) OPERAND_##name,
enum { FOR_EACH_OPERAND(OPERAND_NAME) OPERAND_COUNT, TENSOR_COUNT = OPERAND_Q_LENS };

enum { BATCH_AXIS, HEAD_AXIS, ROW_AXIS, STRIDED_AXES };

/* How a call's tiles of queries are dealt to work-groups. */
typedef struct tile_grid {
    u32 tile_rows, tiles; /* tiles per head */
    u32 band;             /* heads whose tiles are dealt together, heaviest or lightest first */
    u32 heaviest_first;
    u32 groups;
    u32 first_group; /* of this launch, when a call takes several */
} tile_grid;

typedef struct launch_args {
    u64 offsets[OPERAND_COUNT]; /* bytes */
    u64 strides[TENSOR_COUNT][STRIDED_AXES];
    int batch, heads, kv_heads, q_len, kv_len;
    mask_rules rules;
    float scale, softcap;
    tile_grid grid;
    int padding; /* leaves the compilers no gap to disagree on */
} launch_args;

/* One sequence's entries of the per-sequence arrays, or their defaults. */
typedef struct sequence_entries {
    int q_len, kv_len, left_pad, prefix;
} sequence_entries;

INLINE sequence_entries default_entries(const launch_args *args) {
    const sequence_entries entries = {args->q_len, args->kv_len, 0, args->rules.prefix};
    return entries;
}

/* Clamped to the tensors, since the host cannot check arrays that live on the device. */
INLINE sequence sequence_from(const launch_args *args, sequence_entries entries) {
    const int left_pad = clamp_to(entries.left_pad, args->kv_len);
    sequence s = {clamp_to(entries.q_len, args->q_len), clamp_to(entries.kv_len, args->kv_len - left_pad),
                  left_pad, args->rules};
    s.rules.prefix = entries.prefix;
    return s;
}

#endif
