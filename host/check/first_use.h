/* The checks that a kernel gets before it is trusted on a device. Each runs it on small problems that take
 * its usual paths, and compares with the host. */
#ifndef CLATTN_CHECK_FIRST_USE_H
#define CLATTN_CHECK_FIRST_USE_H

#include "host/ops/kernel_set.h"

/* `beside` has the kernels that `k` needs to run with. Nobody else has `k` yet. */
typedef clattn_status (*kernel_check)(compiled_kernel *k, const kernel_set *beside, clattn_error *error);

/* For a family's kernel: forward, decode or backward. It runs alone. */
clattn_status check_attention(compiled_kernel *k, const kernel_set *beside, clattn_error *error);

clattn_status check_merge(compiled_kernel *k, const kernel_set *beside, clattn_error *error);
clattn_status check_drafts(compiled_kernel *k, const kernel_set *beside, clattn_error *error);
clattn_status check_weights(compiled_kernel *k, const kernel_set *beside, clattn_error *error);
clattn_status check_dbias(compiled_kernel *k, const kernel_set *beside, clattn_error *error);
clattn_status check_append(compiled_kernel *k, const kernel_set *beside, clattn_error *error);

#endif
