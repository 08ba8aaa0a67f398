/* Combines attention over two disjoint sets of keys into attention over both. Use it for a prompt that many
 * sequences share, or for keys that are spread over several devices. Pass any attention sinks when computing
 * only one of the parts, so that they count once. */
#ifndef CLATTN_MERGE_H
#define CLATTN_MERGE_H

#include <clattn/attention.h>

CLATTN_BEGIN_DECLS

/* Each `out` is [batch, heads, q_len, value_dim] of the plan's type, and each `lse` is [batch, heads, q_len,
 * 1] float, as the forward pass writes them. Where a part's lse is -inf, or +inf as in FlashAttention, its
 * `out` is ignored and may hold anything. */
typedef struct clattn_merge_args {
    size_t size;
    int32_t batch, q_len;
    clattn_tensor out_a, lse_a;
    clattn_tensor out_b, lse_b;
    clattn_tensor out, lse; /* may be the same views as one part, to merge in place; lse is optional */
} clattn_merge_args;

/* These need a plan with CLATTN_WITH_MERGE, and behave like clattn_forward and clattn_forward_host. */
CLATTN_API clattn_status clattn_merge(clattn_plan *plan, const clattn_merge_args *args,
                                      const clattn_launch *launch, clattn_error *error);
CLATTN_API clattn_status clattn_merge_host(clattn_plan *plan, const clattn_merge_args *args,
                                           clattn_error *error);

CLATTN_END_DECLS

#endif
