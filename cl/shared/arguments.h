/* What the host passes to every kernel: one `launch_args`, then one buffer, or null, for each of its
 * operands. */
#ifndef CLATTN_SHARED_ARGUMENTS_H
#define CLATTN_SHARED_ARGUMENTS_H

#include "cl/shared/mask.h"
#include "cl/shared/operands.h"
#include "cl/shared/types.h"

enum { BATCH_AXIS, HEAD_AXIS, ROW_AXIS, STRIDED_AXES };

/* A call's kernels run from the one for the most queries to the one for the fewest. Each serves the sequences
 * whose own length suits it, and the first also zeroes the rows of the others' padded sequences. */
typedef struct call_share {
    short most;   /* queries of a sequence that it serves; 0 for the first kernel, which has no bound */
    short leaves; /* sequences with up to this many queries are for later kernels */
} call_share;

/* decode:cpu multiplies this many rows at once, and rounds each key head's up to a multiple of it at most. */
#define TALLEST_BLOCK(block) ((block) == 3 ? 3 : MOST_BLOCK_ROWS)
#define MOST_BLOCK_ROWS 4

/* How a call's tiles of queries are dealt to work-groups. */
typedef struct tile_grid {
    /* The heads of a GQA group that are packed into one tile, as by FlashAttention-3's PackGQA. It is 1 for a
     * kernel that does not pack them. The tile's row r is query r / gqa_group of head r % gqa_group. */
    u32 gqa_group;
    u32 bundle;           /* such tiles, of neighbouring heads, that one work-group takes */
    u32 tile_rows, tiles; /* tiles per head of a sequence; or, if `packed`, of all sequences */
    u32 packed;
    u32 band; /* heads whose tiles are dealt together, heaviest or lightest first */
    u32 heaviest_first;
    u32 parts;  /* work-groups that share one tile: slices of its value columns, times splits of its keys */
    u32 splits; /* the most that any sequence has */
    int few;    /* only sequences with up to this many queries are split */
    call_share share;
    /* Split-KV takes a large batch in rounds of sequences, which use the same workspace in turn. */
    u32 first_sequence, sequences;
    u32 ticket[2]; /* no earlier grid has had it */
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
    /* In bytes, and in the order of the kernel's parameters. */
    u64 offsets[MOST_KERNEL_OPERANDS];
    axis_strides strides[MOST_KERNEL_TENSORS];
    u64 seed;
    int batch, heads, kv_heads, q_len;
    int kv_len, draft_steps; /* the blocks of the draft steps lie after kv_len slots */
    int q_tokens, kv_tokens;
    int page_count, page_table_width;
    divisor page_size, ring_turn; /* a turn is the ring's slots less the kept ones */
    mask_rules rules;
    float scale, softcap;   /* the scale has k_scale in it */
    float k_scale, v_scale; /* of stored f8 */
    u32 drop_below;
    float dropout_gain;
    int with_mask_fn;
    int merged;               /* the saved lse is over more keys than the call has */
    int outputs_only_written; /* an output is write-only, or takes an input's place: no sum may wait in it */
    int cell_rows, cell_keys; /* of the block mask, for a kernel that did not make it */
    int block_mask_heads;     /* 1 if they all share one */
    tile_grid grid;
} launch_args;

#endif
