/* Which kernels and which tiles a plan gets, and what it falls back to. */
#ifndef CLATTN_PLAN_CHOOSE_H
#define CLATTN_PLAN_CHOOSE_H

#include "host/ops/kernel_set.h"

/* `set` has its device and its layer. The caller releases its kernels, also after a failure. An attempt that
 * fails writes to `why`, even if a later one succeeds. */
clattn_status choose_kernels(kernel_set *set, const clattn_plan_options *options, clattn_error *why);

#endif
