/* One layer's keys and values on the device, for engines without a cache of their own. It counts each
 * sequence's tokens, so the caller does no position arithmetic:
 *
 *     clattn_cache_attend(cache, &(clattn_args){.size = sizeof(clattn_args), .batch = batch,
 *                         .q_len = n, .kv_len = n, .q = q, .k = k, .v = v, .out = out}, NULL, &error);
 *
 * stores n new tokens per sequence and attends causally over all that the sequence has had. The same call
 * serves a prompt of any length and each later token. A layer with a window keeps only a window's worth.
 *
 * One thread may use a cache at a time. Its calls run in the order they were made, on any queue. A call that
 * is refused changes nothing, and one that fails leaves the lengths as they were.
 */
#ifndef CLATTN_CACHE_H
#define CLATTN_CACHE_H

#include <clattn/attention.h>

CLATTN_BEGIN_DECLS

typedef struct clattn_cache clattn_cache;

typedef struct clattn_cache_options {
    size_t size;
    int32_t batch;    /* sequences; required */
    int32_t capacity; /* the most tokens of one sequence; required without a window, else default 2^30 */

    int32_t window;     /* as in clattn_args; the plan needs CLATTN_WITH_RING */
    int32_t keep_first; /* the same */

    /* With a window, longer prompts go through in pieces of `step` tokens, and clattn_cache_rollback can
     * always take back `rollback` tokens from the greatest length so far. A sequence then takes
     * window + keep_first + step + rollback - 1 rows, or `capacity` if less. */
    int32_t step; /* default min(window, 256) */
    int32_t rollback;

    /* Of new keys and values, which are stored as the plan's k_type and v_type. Default: the plan's type. */
    clattn_type input_type;
} clattn_cache_options;

/* The cache keeps the plan alive, and many caches may share one. Give the plan CLATTN_WITH_DECODE. */
CLATTN_API clattn_status clattn_cache_create(clattn_plan *plan, const clattn_cache_options *options,
                                             clattn_cache **cache, clattn_error *error);
CLATTN_API void clattn_cache_release(clattn_cache *cache);

/* Stores new tokens, converting or quantising them on the device. It reads these of `args`:
 *
 *     batch               the cache's
 *     kv_len, k, v        the new tokens: [batch, kv_heads, kv_len, dim] of input_type
 *     left_pad, kv_lens   which rows of them count for each sequence; optional, and always on the host
 *
 * Tokens past `capacity` are refused with CLATTN_TOO_LARGE. */
CLATTN_API clattn_status clattn_cache_append(clattn_cache *cache, const clattn_args *args,
                                             const clattn_launch *launch, clattn_error *error);

/* Attends from q_len queries, which are their sequences' last tokens. Either k and v are those tokens, with
 * kv_len = q_len, and are appended first; or kv_len is 0, and they were appended earlier, and with a window
 * are at most step + rollback. left_pad and kv_lens say which rows of q count too, and the others get out = 0
 * and lse = -inf (or the sink).
 *
 * Causal order, window and keep_first come from the cache, which also has its own workspace. `args` may add
 * lse, scale, softcap, alibi, sinks, chunk, prefix and aux; any other field is refused. For mask_fn, i counts
 * from the first query of its piece, so use p. */
CLATTN_API clattn_status clattn_cache_attend(clattn_cache *cache, const clattn_args *args,
                                             const clattn_launch *launch, clattn_error *error);

/* The same with tensors on the host or in buffers, as clattn_forward_host. */
CLATTN_API clattn_status clattn_cache_append_host(clattn_cache *cache, const clattn_args *args,
                                                  clattn_error *error);
CLATTN_API clattn_status clattn_cache_attend_host(clattn_cache *cache, const clattn_args *args,
                                                  clattn_error *error);

/* Forgets a sequence's last tokens, such as rejected drafts. Refused if the next token would need a key that
 * has been overwritten. */
CLATTN_API clattn_status clattn_cache_rollback(clattn_cache *cache, int32_t sequence_index, int32_t tokens,
                                               clattn_error *error);

/* Empties one sequence, for a new request. */
CLATTN_API clattn_status clattn_cache_reset(clattn_cache *cache, int32_t sequence_index, clattn_error *error);

typedef struct clattn_cache_info {
    size_t size;
    int32_t length; /* tokens so far, without padding: the next one's position */
    int32_t rows;   /* that the sequence has of K, and of V */
    uint64_t bytes; /* of the whole cache's keys and values */

    /* The whole cache's, [batch, kv_heads, rows, dim], laid out as rings if there is a window. */
    clattn_tensor k, v;
} clattn_cache_info;

/* Fills `info`, whose `size` you set, for one sequence. */
CLATTN_API clattn_status clattn_cache_describe(const clattn_cache *cache, int32_t sequence_index,
                                               clattn_cache_info *info, clattn_error *error);

CLATTN_END_DECLS

#endif
