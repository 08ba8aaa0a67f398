/* Combining attention over two disjoint sets of keys into attention over both: for a prompt that many
 * sequences share, or keys that are spread over devices. Give any sinks to one of the parts only. */
#ifndef CLATTN_MERGE_H
#define CLATTN_MERGE_H

#include <clattn/attention.h>

CLATTN_BEGIN_DECLS

/* Outputs are [batch, heads, q_len, value_dim] of the plan's type, and each lse is [batch, heads, q_len, 1]
 * float, as the forward pass writes them. A part whose lse is -inf counts for nothing, whatever it holds. */
typedef struct clattn_merge_args {
    size_t size;
    int32_t batch, q_len;
    clattn_tensor out_a, lse_a;
    clattn_tensor out_b, lse_b;
    clattn_tensor out, lse; /* may be the very views of a part, to gather many; lse is optional */
} clattn_merge_args;

/* Both need a plan with CLATTN_WITH_MERGE, and behave as clattn_forward and clattn_forward_host do. */
CLATTN_API clattn_status clattn_merge(clattn_plan *plan, const clattn_merge_args *args,
                                      const clattn_launch *launch, clattn_error *error);
CLATTN_API clattn_status clattn_merge_host(clattn_plan *plan, const clattn_merge_args *args,
                                           clattn_error *error);

CLATTN_END_DECLS

#endif
