/* The forward pass: out = softmax(scores over the visible keys) V. docs/masks.md has pictures.
 *
 * Key j stands at position j, and query i at p = i + q_offset + (kv_len - q_len, if aligned to the end).
 * Query i sees key j when all of these hold; a rule that is not set holds:
 *
 *     order      not causal  or  j <= p  or  j < prefix
 *     nearness   j < keep_first  or  (p - j <= left  and  j - p <= right  and  same chunk)
 *     extras     the dense mask and the plan's mask_fn are true, and the bias is not -inf
 *
 * Its score is softcap * tanh(scale * dot(q, k) / softcap) + bias - alibi[h] * |p - j|.
 *
 * A row that sees nothing, or lies past its sequence's length, gets out = 0 and lse = -inf (or the sink).
 * A key that no query of its sequence sees may hold anything, NaN included. With one plan, a sequence's
 * results are the same bit for bit from run to run and, but for dropout, alone or in any batch.
 */
#ifndef CLATTN_ATTENTION_H
#define CLATTN_ATTENTION_H

#include <clattn/plan.h>

CLATTN_BEGIN_DECLS

#define CLATTN_MAX_LENGTH (1 << 30)

typedef enum clattn_layout {
    CLATTN_BHSD = 0,   /* dense [batch, heads, sequence, dim] */
    CLATTN_BSHD = 1,   /* dense [batch, sequence, heads, dim] */
    CLATTN_STRIDED = 2 /* by the tensor's strides */
} clattn_layout;

/* A view of four axes, the last one contiguous. It lies in `buffer` or at `host`; with neither it is
 * absent. The offset and the strides are in bytes, and multiples of the element's size. An input's stride
 * may be 0, which repeats it along that axis. */
typedef struct clattn_tensor {
    cl_mem buffer;
    const void *host; /* written to, if the tensor is an output */
    uint64_t offset;
    clattn_layout layout;
    uint64_t batch_stride, head_stride, row_stride;
} clattn_tensor;

/* The same for a contiguous list of 32-bit values. */
typedef struct clattn_array {
    cl_mem buffer;
    const void *host;
    uint64_t offset;
} clattn_array;

typedef enum clattn_align {
    CLATTN_ALIGN_END = 0,  /* the queries are the last tokens, after any cached keys */
    CLATTN_ALIGN_START = 1 /* query 0 stands at key 0, as with PyTorch's is_causal */
} clattn_align;

/* How far a query sees to each side, as FlashAttention's window_size. -1 is unbounded. */
typedef struct clattn_distances {
    int32_t left, right;
} clattn_distances;

typedef struct clattn_args {
    size_t size;

    /* The tensors' extents, each from 0 to CLATTN_MAX_LENGTH. Where sequences are packed, paged or in rings,
     * the lengths are bounds that no sequence exceeds: tight ones are faster. */
    int32_t batch, q_len, kv_len;

    clattn_tensor q;   /* [batch, heads, q_len, head_dim] */
    clattn_tensor k;   /* [batch, kv_heads, kv_len, head_dim] */
    clattn_tensor v;   /* [batch, kv_heads, kv_len, value_dim] */
    clattn_tensor out; /* [batch, heads, q_len, value_dim]; shares no element with another tensor */
    clattn_tensor lse; /* [batch, heads, q_len, 1] float: ln of the softmax's denominator; optional */

    /* One int32 per sequence, each optional. Values on the host are checked. Values on the device cannot
     * be, so kernels clamp them: a bad one never leads outside a buffer. */
    clattn_array q_lens;   /* default q_len */
    clattn_array kv_lens;  /* without the padding; default kv_len - left_pad */
    clattn_array left_pad; /* key j lies in slot left_pad + j of K, V, the dense mask and the bias */
    clattn_array prefixes; /* in place of `prefix` */

    bool causal;
    clattn_align align;
    int32_t q_offset;
    int32_t window;                    /* this many keys, the query's own included; implies causal */
    const clattn_distances *distances; /* in place of `window`; does not imply causal */
    int32_t prefix;                    /* these first keys are exempt from order; implies causal */
    int32_t keep_first;                /* these first keys are exempt from nearness */
    int32_t chunk;                     /* a query sees only its own block of this many positions */

    float scale;        /* default head_dim ** -0.5; for a scale of nothing, pass FLT_MIN */
    float softcap;      /* needs CLATTN_WITH_SOFTCAP */
    clattn_array alibi; /* one float slope per query head; needs CLATTN_WITH_ALIBI */
    clattn_array sinks; /* one float per query head: a logit in the denominator, with no value */
    clattn_tensor mask; /* [batch, heads, q_len, kv_len] bytes, 0 hides; needs CLATTN_WITH_MASK */
    clattn_tensor bias; /* [batch, heads, q_len, kv_len] of bias_type; needs CLATTN_WITH_BIAS */

    /* Packed sequences, which lie one after another. Each array has batch + 1 int32 offsets, and stands in
     * for q_lens or kv_lens. Its tensors have no batch axis, and dense ones are [tokens, heads, dim]
     * whichever layout they name; but a dense lse is [heads, tokens]. Tokens of no sequence are not
     * touched. */
    clattn_array cu_q, cu_kv;
    int32_t q_tokens, kv_tokens; /* the extents of the packed tensors */

    /* Paged keys; needs CLATTN_WITH_PAGES. K and V are pools [page_count, kv_heads, page_size, dim], and key
     * j is slot j % page_size of page page_table[b][j / page_size]. The entry of a page that holds nothing
     * visible may be -1, and if the structured rules hide it, it is never read. */
    clattn_array page_table;
    int32_t page_size, page_count;
    int32_t page_table_width; /* entries per sequence; default as many as kv_len keys take */

    /* Keys in rings; needs CLATTN_WITH_RING. K and V have this many rows, and lengths count every token ever
     * written. Key j is in row j if j < keep_first, else keep_first + (j - keep_first) % (ring_slots -
     * keep_first). A call that needs a key that was overwritten is refused, if the host can tell. */
    int32_t ring_slots;

    clattn_array aux; /* for the plan's mask_fn */
    int32_t aux_length;

    cl_mem summary; /* from clattn_summarise; optional */

    /* The chance that a weight is dropped, from 0 to below 1; needs CLATTN_WITH_DROPOUT. The others grow by
     * 1 / (1 - dropout). Query i of head h of sequence b drops key j if word j % 4 of Philox4x32-10, with the
     * counter (j / 4, i, h, b) and the key (low half of seed, high half), is below floor(dropout * 2^32). */
    float dropout;
    uint64_t seed;

    /* EAGLE-3's training-time test; needs CLATTN_WITH_DRAFTS and `lse`, and implies causal. The last
     * draft_steps * q_len of the kv_len slots are blocks of q_len keys, and query i sees key i of each, with
     * j = slot - left_pad. Lengths, the structured rules and mask_fn are about the slots before them; the
     * dense mask and the bias cover all. Not for packed, paged or ring storage. */
    int32_t draft_steps;

    /* [batch, heads, q_len, kv_len] of the plan's type, never packed: receives the weights that V was
     * multiplied by, and 0 for hidden pairs. Optional; needs CLATTN_WITH_WEIGHTS and `lse`. */
    clattn_tensor weights;
} clattn_args;

typedef struct clattn_launch {
    size_t size;
    cl_command_queue queue; /* in or out of order; default the device's own */
    const cl_event *wait_list;
    uint32_t wait_count;
    cl_event *done;   /* receives the whole call's event, which you release; optional; not in wait_list */
    cl_mem workspace; /* of clattn_workspace_size bytes, if that is not 0; in use until `done` */
} clattn_launch;

/* Enqueues attention over tensors that are all in buffers. It never waits, copies, compiles or allocates
 * device memory. Every view is checked against its buffer's size. `launch` may be NULL. */
CLATTN_API clattn_status clattn_forward(clattn_plan *plan, const clattn_args *args,
                                        const clattn_launch *launch, clattn_error *error);

/* The scratch memory that clattn_forward needs for this call. It depends on the extents, the structured mask
 * and which arrays are given, and is not always largest for the largest call. Tensors are not looked at. */
CLATTN_API clattn_status clattn_workspace_size(const clattn_plan *plan, const clattn_args *args,
                                               uint64_t *bytes, clattn_error *error);

/* Computes attention on the device's own queue and waits for it. Each tensor may be on the host or in a
 * buffer. Host memory is used in place where the device shares it, and else goes through pooled buffers. */
CLATTN_API clattn_status clattn_forward_host(clattn_plan *plan, const clattn_args *args, clattn_error *error);

/* A summary says which tiles the dense mask, the bias and mask_fn hide or leave wholly alone, so that
 * clattn_forward can skip the first and treat the second as unmasked. Without one it looks at every pair.
 * It serves any call of the same plan with the same extents, lengths and masks, such as each layer of a
 * model. clattn_forward_host makes its own when it gets none.
 *
 * The size is 0 where a summary would not be used. clattn_summarise enqueues the filling of args.summary.
 * Neither looks at q, k, v, out or lse. */
CLATTN_API clattn_status clattn_summary_size(const clattn_plan *plan, const clattn_args *args,
                                             uint64_t *bytes, clattn_error *error);
CLATTN_API clattn_status clattn_summarise(clattn_plan *plan, const clattn_args *args,
                                          const clattn_launch *launch, clattn_error *error);

CLATTN_END_DECLS

#endif
