/* The forward pass, for the cache helper and the summary. */
#ifndef CLATTN_API_FORWARD_H
#define CLATTN_API_FORWARD_H

#include "host/runtime/submit.h"

/* An enqueue_fn. The call has the workspace which workspace_for asks for. */
clattn_status enqueue_attention(void *owner, chain *ch, const call *c, clattn_error *error);
uint64_t workspace_for(const clattn_plan *plan, const call *c);

/* Whether the plan's kernel for many queries runs. Each sequence's own length decides which serves it. */
static inline bool needs_main_kernel(const clattn_plan *plan, const call *c) {
    return !plan->decode || c->args.q_len > plan->decode->recipe.few;
}

#endif
