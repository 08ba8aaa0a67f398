/* The forward pass: out = softmax(scores over the visible keys) V. docs/masks.md has pictures.
 *
 * Key j is at position j, and query i at p = i + q_offset + (kv_len - q_len, if aligned to the end). Query i
 * sees key j when every rule that is set allows it:
 *
 *     order      not causal  or  j <= p  or  j < prefix
 *     distance   j < keep_first  or  (p - j <= left  and  j - p <= right  and  same chunk)
 *     dense      the dense mask and the plan's mask_fn are true, and the bias is not -inf
 *
 * The first two rules are the "structured mask", which is never stored. The score of a visible pair is
 *
 *     softcap * tanh(scale * dot(q, k) / softcap) + bias_scales[h] * bias - alibi[h] * |p - j|
 *
 * A query that sees no key, or lies past the end of its sequence, gets out = 0 and lse = -inf (or the sink).
 * A key that no query of its sequence sees may hold anything, even NaN.
 *
 * Batch invariance: with one plan, a sequence gives the same bits in every run. Without dropout, it also
 * gives the same bits alone and in any batch.
 */
#ifndef CLATTN_ATTENTION_H
#define CLATTN_ATTENTION_H

#include <clattn/plan.h>

CLATTN_BEGIN_DECLS

#define CLATTN_MAX_LENGTH (1 << 30)

typedef enum clattn_layout {
    CLATTN_BHSD = 0,   /* contiguous [batch, heads, sequence, dim] */
    CLATTN_BSHD = 1,   /* contiguous [batch, sequence, heads, dim] */
    CLATTN_STRIDED = 2 /* as the tensor's strides say */
} clattn_layout;

/* A view with four axes, of which the last is contiguous. Set either `buffer` or `host`; a tensor with
 * neither is absent. The offset and the strides are in bytes, and must be multiples of the element size. A
 * stride of 0 broadcasts an input along that axis. */
typedef struct clattn_tensor {
    cl_mem buffer;
    const void *host; /* written to, if the tensor is an output */
    uint64_t offset;
    clattn_layout layout;
    uint64_t batch_stride, head_stride, row_stride;
} clattn_tensor;

/* A contiguous list of 32-bit values. Its fields mean the same as those of clattn_tensor. */
typedef struct clattn_array {
    cl_mem buffer;
    const void *host;
    uint64_t offset;
} clattn_array;

typedef enum clattn_align {
    CLATTN_ALIGN_END = 0,  /* the queries are the last tokens, after any cached keys */
    CLATTN_ALIGN_START = 1 /* query 0 is at the position of key 0, as with PyTorch's is_causal */
} clattn_align;

/* A sliding window given as distances, like FlashAttention's window_size. -1 means no bound. */
typedef struct clattn_distances {
    int32_t left, right;
} clattn_distances;

typedef struct clattn_args {
    size_t size;

    /* The tensors' extents, each from 0 to CLATTN_MAX_LENGTH. In a packed, paged or ring layout, q_len and
     * kv_len are upper bounds on the sequences' lengths. Tighter bounds make the call faster. */
    int32_t batch, q_len, kv_len;

    clattn_tensor q;   /* [batch, heads, q_len, head_dim] */
    clattn_tensor k;   /* [batch, kv_heads, kv_len, head_dim] */
    clattn_tensor v;   /* [batch, kv_heads, kv_len, value_dim] */
    clattn_tensor out; /* [batch, heads, q_len, value_dim]; shares no element with another tensor */
    clattn_tensor lse; /* [batch, heads, q_len, 1] float: the softmax's log-sum-exp; optional */

    /* These optional arrays have one int32 per sequence. Values in host memory are checked. Values in a
     * buffer cannot be checked, so the kernels clamp them, and never access memory outside a buffer. */
    clattn_array q_lens;   /* default q_len */
    clattn_array kv_lens;  /* not counting the padding; default kv_len - left_pad */
    clattn_array left_pad; /* key j lies in slot left_pad + j of K, V, the dense mask and the bias */
    clattn_array prefixes; /* a prefix for each sequence, instead of `prefix` */

    bool causal;
    clattn_align align;
    int32_t q_offset;
    int32_t window;                    /* sliding window: keys, with the query's own; implies causal */
    const clattn_distances *distances; /* instead of `window`; does not imply causal */
    int32_t prefix;                    /* this many first keys ignore causal order; implies causal */
    int32_t keep_first;                /* this many first keys ignore the window and the chunk */
    int32_t chunk;                     /* a query sees only its own block of this many positions */

    float scale;        /* default head_dim ** -0.5; 0 selects the default, so pass FLT_MIN for 0 */
    float softcap;      /* needs CLATTN_WITH_SOFTCAP */
    clattn_array alibi; /* one float slope per query head; needs CLATTN_WITH_ALIBI */
    clattn_array sinks; /* one float per query head: an extra logit in the softmax's denominator */
    clattn_tensor mask; /* [batch, heads, q_len, kv_len] bytes, 0 hides; needs CLATTN_WITH_MASK */
    clattn_tensor bias; /* [batch, heads, q_len, kv_len] of bias_type; needs CLATTN_WITH_BIAS */

    /* A packed (varlen) batch, whose sequences are stored end to end. Each array has batch + 1 int32 offsets.
     * A sequence reaches to the next offset, unless q_lens or kv_lens makes it shorter. Packed tensors have
     * no batch axis. With CLATTN_BHSD or CLATTN_BSHD they are [tokens, heads, dim], except for lse, which is
     * [heads, tokens]. Tokens outside every sequence, such as the padding between two, are not touched. */
    clattn_array cu_q, cu_kv;
    int32_t q_tokens, kv_tokens; /* the extents of the packed tensors */

    /* A paged KV cache; needs CLATTN_WITH_PAGES. K and V are pools [page_count, kv_heads, page_size, dim],
     * and key j is in slot j % page_size of page page_table[b][j / page_size]. The entry of a page with no
     * visible key may be -1. A page that the structured mask hides is never read. */
    clattn_array page_table;
    int32_t page_size, page_count;
    int32_t page_table_width; /* entries per sequence; default enough for kv_len keys */

    /* A ring-buffer KV cache; needs CLATTN_WITH_RING. K and V have this many rows, and the lengths count
     * every token that was ever written. Key j is in row j if j < keep_first, and otherwise in row
     *     keep_first + (j - keep_first) % (ring_slots - keep_first).
     * A call that needs an overwritten key is refused if its lengths are in host memory. */
    int32_t ring_slots;

    clattn_array aux; /* the int32 array that the plan's mask_fn reads */
    int32_t aux_length;

    cl_mem summary; /* the block mask from clattn_summarise; optional */

    /* The probability that a weight is dropped, at least 0 and less than 1; needs CLATTN_WITH_DROPOUT. The
     * other weights are multiplied by 1 / (1 - dropout). Query i of head h of sequence b drops key j if word
     * j % 4 of Philox4x32-10 is below floor(dropout * 2^32). The generator's counter is (j / 4, i, h, b), and
     * its key is (low half of seed, high half of seed). */
    float dropout;
    uint64_t seed;

    /* EAGLE-3's training-time test; needs CLATTN_WITH_DRAFTS and `lse`, and implies causal. The last
     * draft_steps * q_len of the kv_len slots are blocks of q_len keys, and query i sees key i of each block.
     * The index j of such a key is its slot minus left_pad. The lengths, the structured mask and mask_fn
     * apply only to the keys before the blocks, while the dense mask and the bias cover all keys. Packed,
     * paged and ring layouts are refused. */
    int32_t draft_steps;

    /* Receives the attention weights that V was multiplied by, with 0 for hidden pairs. Optional; needs
     * CLATTN_WITH_WEIGHTS and `lse`. It is [batch, heads, q_len, kv_len] of the plan's type, even in a packed
     * batch. */
    clattn_tensor weights;

    /* Cancels a function whose name ends in _host; optional. Set *stop to 1 from another thread or a signal
     * handler, and leave it set until the call returns. The call soon returns CLATTN_STOPPED, and its outputs
     * are undefined. */
    const volatile int32_t *stop;

    /* One positive float per query head, which multiplies the bias. This is how ggml does ALiBi. Optional;
     * needs `bias` and CLATTN_WITH_BIAS_SCALES. */
    clattn_array bias_scales;

    /* For K and V in CLATTN_F8_E4M3: a value is the stored one times its scale. Positive; default 1. */
    float k_scale, v_scale;
} clattn_args;

typedef struct clattn_launch {
    size_t size;
    cl_command_queue queue; /* in or out of order; default the device's own */
    const cl_event *wait_list;
    uint32_t wait_count;
    cl_event *done;   /* optional: receives the call's event, which you release; not in wait_list */
    cl_mem workspace; /* of clattn_workspace_size bytes, if that is not 0; in use until `done` */

    /* Optional, and like `done`: receives the event of the call's first command. On a queue with profiling,
     * the call takes from the start of this event to the end of `done`. */
    cl_event *started;
} clattn_launch;

/* Enqueues attention over tensors that are all in buffers. It never waits, copies, compiles or allocates
 * device memory. It checks that every tensor fits in its buffer. `launch` may be NULL. */
CLATTN_API clattn_status clattn_forward(clattn_plan *plan, const clattn_args *args,
                                        const clattn_launch *launch, clattn_error *error);

/* Reports the size of the workspace that clattn_forward needs for this call. The size depends on the extents,
 * the structured mask and which arrays are given, but not on the tensors. A smaller call may need more than a
 * larger one. docs/library.md says when a long call can run without a workspace. */
CLATTN_API clattn_status clattn_workspace_size(const clattn_plan *plan, const clattn_args *args,
                                               uint64_t *bytes, clattn_error *error);

/* Computes attention on the device's own queue, and waits for it. Each tensor may be in host memory or in a
 * buffer. Host memory is used in place if the driver allows it, and is otherwise copied. */
CLATTN_API clattn_status clattn_forward_host(clattn_plan *plan, const clattn_args *args, clattn_error *error);

/* A summary is what FlexAttention calls a block mask. It records which tiles the dense mask, the bias and
 * mask_fn hide completely, and which they leave unchanged. clattn_forward skips the hidden tiles and runs the
 * unchanged ones without masking. Without a summary, it tests every pair.
 *
 * You can reuse a summary for any call with the same plan, extents, lengths and masks, such as every layer of
 * a model. clattn_forward_host makes its own if you pass none.
 *
 * clattn_summary_size reports 0 if the call would not use a summary, as when a CPU decodes: that kernel finds
 * the hidden tiles itself. clattn_summarise enqueues the work that fills args.summary. Both ignore q, k, v,
 * out and lse. */
CLATTN_API clattn_status clattn_summary_size(const clattn_plan *plan, const clattn_args *args,
                                             uint64_t *bytes, clattn_error *error);
CLATTN_API clattn_status clattn_summarise(clattn_plan *plan, const clattn_args *args,
                                          const clattn_launch *launch, clattn_error *error);

CLATTN_END_DECLS

#endif
