/* Questions for tools and tests: what a mask shows, and whether a result is right. */
#ifndef CLATTN_INSPECT_H
#define CLATTN_INSPECT_H

#include <clattn/backward.h>

CLATTN_BEGIN_DECLS

/* The keys [begin, end) of a sequence, counted with its left padding, as a dense mask's columns are. */
typedef struct clattn_span {
    int32_t begin, end;
} clattn_span;

/* The slots that one query sees under the structured rules: two spans, in order and disjoint, either of
 * which may be empty. Tensors are not looked at, the dense mask and the bias included. The per-sequence
 * arrays must be on the host. The keys of draft steps come on top of these. */
CLATTN_API clattn_status clattn_visible_keys(const clattn_args *args, int32_t sequence_index, int32_t query,
                                             clattn_span spans[2], clattn_error *error);

/* Adds up the same over all queries of all sequences, for one head, with the keys of draft steps. */
CLATTN_API clattn_status clattn_count_pairs(const clattn_args *args, uint64_t *pairs, clattn_error *error);

/* Fills `visible`, [batch, heads, q_len, kv_len] bytes on the host, with 1 for each pair that every rule
 * allows, mask_fn included, and 0 for the others. It runs on the plan's device and waits. q, k, v, out and
 * lse are not looked at. */
CLATTN_API clattn_status clattn_visible_pairs(clattn_plan *plan, const clattn_args *args, uint8_t *visible,
                                              clattn_error *error);

/* Compares `out`, `lse` and `weights`, as clattn_forward_host left them, with a slow computation in float64.
 * All tensors must be on the host. The error allowed is 2e-5 (f32), 2e-3 (f16), 1.6e-2 (bf16) or 2e-2
 * (quantised) of the largest expected magnitude, taken as at least 1. Beyond it the status is
 * CLATTN_WRONG_RESULT and the message names the worst element. `worst`, if not NULL, receives the largest
 * error as a share of that allowed. */
CLATTN_API clattn_status clattn_check_result(clattn_plan *plan, const clattn_args *args, double *worst,
                                             clattn_error *error);

/* The same for the results of clattn_backward_host, which may be three times as far off. A merged call is
 * CLATTN_UNSUPPORTED. */
CLATTN_API clattn_status clattn_check_gradients(clattn_plan *plan, const clattn_args *args,
                                                const clattn_gradients *gradients, double *worst,
                                                clattn_error *error);

CLATTN_END_DECLS

#endif
