/* What the host passes to every kernel: one `launch_args`, then one buffer, or null, per operand. */
#ifndef CLATTN_SHARED_ARGUMENTS_H
#define CLATTN_SHARED_ARGUMENTS_H

#include "cl/shared/mask.h"
#include "cl/shared/types.h"

#define FOR_EACH_TENSOR(X) X(Q) X(K) X(V) X(OUT) X(LSE) X(MASK) X(BIAS) X(DOUT) X(DLSE) X(DQ) X(DK) X(DV)
/* Q_SKIP is the cache helper's: the row at which each sequence's queries start. */
#define FOR_EACH_SEQUENCE_TABLE(X) X(Q_LENS) X(KV_LENS) X(LEFT_PAD) X(PREFIXES) X(CU_Q) X(CU_KV) X(Q_SKIP)
#define FOR_EACH_OTHER_ARRAY(X) X(PAGES) X(ALIBI) X(SINKS) X(DSINKS) X(AUX) X(SUMMARY) X(WORKSPACE) X(STOP)
#define FOR_EACH_OPERAND(X) FOR_EACH_TENSOR(X) FOR_EACH_SEQUENCE_TABLE(X) FOR_EACH_OTHER_ARRAY(X)

#define OPERAND_NAME(name) OPERAND_##name,
enum { FOR_EACH_OPERAND(OPERAND_NAME) OPERAND_COUNT, TENSOR_COUNT = OPERAND_Q_LENS };

/* The small kernels use the tensors' places under other names. */
enum { OPERAND_NEW_K = OPERAND_Q, OPERAND_NEW_V = OPERAND_OUT, OPERAND_WEIGHTS = OPERAND_DQ };
enum {
    OPERAND_OUT_A = OPERAND_Q,
    OPERAND_LSE_A = OPERAND_K,
    OPERAND_OUT_B = OPERAND_V,
    OPERAND_LSE_B = OPERAND_MASK
};

enum { BATCH_AXIS, HEAD_AXIS, ROW_AXIS, STRIDED_AXES };

/* Which sequences a launch serves, by whether they have few queries. */
enum { SERVES_ALL, SERVES_FEW, SERVES_MANY };

/* decode:cpu rounds each key head's rows up to a multiple of this, at most. */
enum { TALLEST_BLOCK = 4 };

/* How a call's tiles of queries are dealt to work-groups. */
typedef struct tile_grid {
    /* The query heads that share a tile. Its row r is query r / gqa_group of head r % gqa_group. */
    u32 gqa_group;
    u32 bundle;           /* such tiles, of neighbouring heads, that one work-group takes */
    u32 tile_rows, tiles; /* tiles per head of a sequence; or, if `packed`, of all sequences */
    u32 packed;
    u32 band; /* heads whose tiles are dealt together, heaviest or lightest first */
    u32 heaviest_first;
    u32 parts;  /* work-groups that share one tile: slices of its value columns, times splits of its keys */
    u32 splits; /* the most that any sequence has */
    int serves, few;
    u32 groups;
    u32 first_group; /* of this launch, when a call takes several */
    /* A walk that is too long for one launch is cut into legs of this many tiles. The last takes the rest. */
    u32 leg, last_leg, leg_tiles;
} tile_grid;

/* Division by a number that is only known at run time, as a product and a shift. 0 is no division at all. */
typedef struct divisor {
    u32 value, multiplier, shift;
} divisor;

/* In bytes. A struct, because Rusticl 22.3 gets the size of an array of arrays wrong. */
typedef struct axis_strides {
    u64 along[STRIDED_AXES];
} axis_strides;

typedef struct launch_args {
    u64 offsets[OPERAND_COUNT]; /* bytes */
    axis_strides strides[TENSOR_COUNT];
    u64 seed;
    int batch, heads, kv_heads, q_len;
    int kv_len, draft_steps; /* the blocks of the draft steps lie after kv_len slots */
    int q_tokens, kv_tokens;
    int page_count, page_table_width;
    divisor page_size, ring_turn; /* a turn is the ring's slots less the kept ones */
    mask_rules rules;
    float scale, softcap;
    u32 drop_below;
    float dropout_gain;
    int with_mask_fn;
    int merged;               /* the saved lse is over more keys than the call has */
    int outputs_only_written; /* an output is write-only, or takes an input's place: no sum may wait in it */
    int cell_rows, cell_keys; /* of the summary, for a kernel that did not make it */
    int summary_heads;        /* 1 if they all share one summary */
    tile_grid grid;
} launch_args;

#endif
