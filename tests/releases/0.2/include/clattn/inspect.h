/* Functions for tools and tests, which report what a mask leaves visible and whether a result is right. */
#ifndef CLATTN_INSPECT_H
#define CLATTN_INSPECT_H

#include <clattn/backward.h>

CLATTN_BEGIN_DECLS

/* The keys [begin, end) of a sequence. The indices include the left padding, like a dense mask's columns. */
typedef struct clattn_span {
    int32_t begin, end;
} clattn_span;

/* Reports the keys that one query sees under the structured mask, as two disjoint spans in ascending order.
 * Either span may be empty. They do not include the keys of draft steps. All tensors are ignored, including
 * the dense mask and the bias. The per-sequence arrays must be in host memory. */
CLATTN_API clattn_status clattn_visible_keys(const clattn_args *args, int32_t sequence_index, int32_t query,
                                             clattn_span spans[2], clattn_error *error);

/* Counts the pairs that the structured mask leaves visible, over all queries of all sequences, for one head.
 * The count includes the keys of draft steps. */
CLATTN_API clattn_status clattn_count_pairs(const clattn_args *args, uint64_t *pairs, clattn_error *error);

/* Fills `visible`, which is [batch, heads, q_len, kv_len] bytes in host memory. A pair gets 1 if every rule
 * allows it, including mask_fn, and 0 otherwise. This runs on the plan's device and waits. It ignores q, k,
 * v, out and lse. */
CLATTN_API clattn_status clattn_visible_pairs(clattn_plan *plan, const clattn_args *args, uint8_t *visible,
                                              clattn_error *error);

/* Compares the `out`, `lse` and `weights` that clattn_forward_host wrote with a slow computation in float64.
 * All tensors must be in host memory.
 *
 * The tolerance depends on the type of the queries, or on the plan's compute_type if that is less precise. It
 * is 2e-5 (f32), 2e-3 (f16), 1.6e-2 (bf16) or 2e-2 (q8_0) times the largest expected magnitude, or times 1 if
 * that magnitude is smaller. A larger error returns CLATTN_WRONG_RESULT, and the message names the worst
 * element. `worst`, if not NULL, receives the largest error divided by the tolerance. */
CLATTN_API clattn_status clattn_check_result(clattn_plan *plan, const clattn_args *args, double *worst,
                                             clattn_error *error);

/* Like clattn_check_result, but for the results of clattn_backward_host, with three times the tolerance. If
 * dk or dv has a less precise type than the queries, it gets that type's tolerance. A call with `merged` set
 * returns CLATTN_UNSUPPORTED. */
CLATTN_API clattn_status clattn_check_gradients(clattn_plan *plan, const clattn_args *args,
                                                const clattn_gradients *gradients, double *worst,
                                                clattn_error *error);

CLATTN_END_DECLS

#endif
