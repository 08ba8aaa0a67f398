/* The checks that a kernel gets before it is trusted on a device. Each runs it on small problems that take
 * its every path, and compares with the host. */
#ifndef CLATTN_CHECK_FIRST_USE_H
#define CLATTN_CHECK_FIRST_USE_H

#include "host/plan/plan.h"

/* For the plan's own kernel: forward, decode or backward. */
clattn_status check_at_first_use(clattn_plan *plan, clattn_error *error);

/* The small kernels', as small_source takes them. The first three borrow a plan that nobody else has yet. */
clattn_status check_merge(clattn_plan *plan, const layer *l, const small_kernel *k, clattn_error *error);
clattn_status check_drafts(clattn_plan *plan, const layer *l, const small_kernel *k, clattn_error *error);
clattn_status check_weights(clattn_plan *plan, const layer *l, const small_kernel *k, clattn_error *error);
clattn_status check_append(clattn_plan *plan, const layer *l, const small_kernel *k, clattn_error *error);

#endif
