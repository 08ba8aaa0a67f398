/* A KV cache for one layer, on the device, for engines that have none of their own. It counts each sequence's
 * tokens, so you need not track positions:
 *
 *     clattn_cache_attend(cache, &(clattn_args){.size = sizeof(clattn_args), .batch = batch,
 *                         .q_len = n, .kv_len = n, .q = q, .k = k, .v = v, .out = out}, NULL, &error);
 *
 * This stores n new tokens for each sequence, and attends causally over all its tokens so far. Use the same
 * call for a prompt of any length and for each later token. With a sliding window, the cache is a ring buffer
 * that stays about as large as the window.
 *
 * Only one thread may use a cache at a time. Its calls run in the order in which you make them, even on
 * different queues. A call that is refused changes nothing, and a call that fails leaves the lengths
 * unchanged. If a call's event reports an error, reset the sequences to which that call added tokens.
 */
#ifndef CLATTN_CACHE_H
#define CLATTN_CACHE_H

#include <clattn/attention.h>

CLATTN_BEGIN_DECLS

typedef struct clattn_cache clattn_cache;

typedef struct clattn_cache_options {
    size_t size;
    int32_t batch;    /* the number of sequences; required */
    int32_t capacity; /* the most tokens per sequence; required, or default 2^30 with a window */

    int32_t window;     /* as in clattn_args; the plan needs CLATTN_WITH_RING */
    int32_t keep_first; /* as in clattn_args */

    /* These apply with a window. A prompt is processed in pieces of `step` tokens. clattn_cache_rollback can
     * always go back `rollback` tokens from the greatest length that the sequence has had. Each sequence
     * takes window + keep_first + step + rollback - 1 rows, or `capacity` rows if that is less. */
    int32_t step; /* default min(window, 256) */
    int32_t rollback;

    /* The type of the keys and values that you pass; default the plan's type. The cache converts them to the
     * plan's k_type and v_type. */
    clattn_type input_type;
    int32_t : 32;

    /* As in clattn_args. New keys and values are divided by these before they are stored. */
    float k_scale, v_scale;
} clattn_cache_options;

/* The cache keeps the plan alive, and many caches may share one plan. For fast decoding, create the plan with
 * CLATTN_WITH_DECODE. */
CLATTN_API clattn_status clattn_cache_create(clattn_plan *plan, const clattn_cache_options *options,
                                             clattn_cache **cache, clattn_error *error);
CLATTN_API void clattn_cache_release(clattn_cache *cache);

/* Stores new tokens, converting or quantising them on the device. It reads these fields of `args`:
 *
 *     batch               must equal the cache's batch
 *     kv_len, k, v        the new tokens: [batch, kv_heads, kv_len, dim] of input_type
 *     left_pad, kv_lens   which of those rows each sequence uses; optional, and must be in host memory
 *
 * An append that would exceed `capacity` is refused with CLATTN_TOO_LARGE. */
CLATTN_API clattn_status clattn_cache_append(clattn_cache *cache, const clattn_args *args,
                                             const clattn_launch *launch, clattn_error *error);

/* Computes attention for q_len queries, which are the last tokens of their sequences. Call it in one of two
 * ways:
 *
 * - Pass those tokens' keys and values in k and v, with kv_len = q_len. They are appended first.
 * - Append them beforehand, and pass kv_len = 0. With a window, q_len may then be at most step + rollback.
 *
 * left_pad and kv_lens also say which rows of q are used. The other rows get out = 0 and lse = -inf (or the
 * sink).
 *
 * The cache supplies the causal mask, window, keep_first and the workspace. `args` may also set lse, scale,
 * softcap, alibi, sinks, chunk, prefix, aux and stop. Any other field is refused. In a mask_fn, use p and not
 * i, because i starts from 0 again in each piece of a long prompt. */
CLATTN_API clattn_status clattn_cache_attend(clattn_cache *cache, const clattn_args *args,
                                             const clattn_launch *launch, clattn_error *error);

/* Like the two functions above, but these accept tensors in host memory and wait for the result, as
 * clattn_forward_host does. */
CLATTN_API clattn_status clattn_cache_append_host(clattn_cache *cache, const clattn_args *args,
                                                  clattn_error *error);
CLATTN_API clattn_status clattn_cache_attend_host(clattn_cache *cache, const clattn_args *args,
                                                  clattn_error *error);

/* Removes a sequence's last tokens, such as rejected drafts in speculative decoding. The call is refused if
 * the next token would need a key that has been overwritten. */
CLATTN_API clattn_status clattn_cache_rollback(clattn_cache *cache, int32_t sequence_index, int32_t tokens,
                                               clattn_error *error);

/* Empties one sequence, for a new request. */
CLATTN_API clattn_status clattn_cache_reset(clattn_cache *cache, int32_t sequence_index, clattn_error *error);

/* Makes sequence `to_index` of one cache a copy of sequence `from_index` of another cache, or of the same
 * one. Use it for beam search, or to move to a larger cache. It waits for both caches' calls, and for the
 * copy, which stays on the device. After a failure on the device, the sequence is empty.
 *
 * The caches must be on one device, and agree in their KV heads, head sizes, stored types, scales, window and
 * keep_first. A sequence that has gone round its ring also needs a ring of as many rows. */
CLATTN_API clattn_status clattn_cache_copy(clattn_cache *to, int32_t to_index, const clattn_cache *from,
                                           int32_t from_index, clattn_error *error);

typedef struct clattn_cache_info {
    size_t size;
    int32_t length; /* tokens so far, without padding; this is the next token's position */
    int32_t rows;   /* allocated to each sequence, in K and in V */
    uint64_t bytes; /* of the whole cache's keys and values */

    /* The whole cache's keys and values, [batch, kv_heads, rows, dim]. With a window, they are ring
     * buffers. */
    clattn_tensor k, v;
} clattn_cache_info;

/* Fills `info` for one sequence. Set info->size first. */
CLATTN_API clattn_status clattn_cache_describe(const clattn_cache *cache, int32_t sequence_index,
                                               clattn_cache_info *info, clattn_error *error);

CLATTN_END_DECLS

#endif
