/* What a problem's masks show, and the work that this takes. Only evaluate_mask_fn knows of mask_fn. */
#ifndef CLI_VISIBLE_H
#define CLI_VISIBLE_H

#include "problem/problem.h"

typedef void span_visitor(void *user, clattn_span slots);

/* Calls `visit` for each run of key slots that a query sees, the dense mask and the bias included. */
bool visit_visible_keys(const problem *work, int32_t sequence, int32_t head, int32_t query,
                        span_visitor *visit, void *user, clattn_error *error);

/* Says for each of the kv_len slots of a sequence whether any of its queries sees it. */
bool visible_slots(const problem *work, int32_t sequence, bool *seen, clattn_error *error);

/* The floating-point operations of the matrix products, over the pairs that the structured rules show. */
bool visible_flops(const problem *work, double *flops, clattn_error *error);

/* The bytes of K and V in visible slots: the least that a call must read. */
bool visible_key_bytes(const problem *work, double *bytes, scope *owner, clattn_error *error);

/* Has the plan's device turn mask_fn into a dense mask, which takes its place in the problem. */
bool evaluate_mask_fn(clattn_plan *plan, problem *work, scope *owner, clattn_error *error);

#endif
