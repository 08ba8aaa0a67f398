/* The backward pass. It computes gradients from the forward pass's saved output and log-sum-exp, in memory
 * that is linear in the sequence length. It is deterministic: the same call on the same device gives the same
 * bits. On a CPU, the last bits of dk and dv depend on the rest of the batch. */
#ifndef CLATTN_BACKWARD_H
#define CLATTN_BACKWARD_H

#include <clattn/attention.h>

CLATTN_BEGIN_DECLS

/* Each gradient has the shape and the type of its tensor, but may have a different layout. The outputs must
 * share no element with any other tensor. They are overwritten, with zeros for padding and for keys that no
 * query sees. Packed tokens outside every sequence are not touched. */
typedef struct clattn_gradients {
    size_t size;
    clattn_tensor dout;
    clattn_tensor dlse; /* optional, for a loss that also depends on lse */

    clattn_tensor dq, dk, dv;
    clattn_array dsinks; /* optional; needs `sinks` */

    /* Set this if `out` and `lse` were merged from several parts, and this call has the keys of one part. The
     * call then returns dk and dv for its own keys, and their share of dq. */
    bool merged;

    /* Optional; needs `bias` and CLATTN_WITH_DBIAS. It has the bias's type, and gets 0 for hidden pairs.
     * If the bias is broadcast along an axis, give dbias a stride of 0 there too, and it gets the sum. */
    clattn_tensor dbias;
} clattn_gradients;

/* These need a plan with CLATTN_WITH_BACKWARD, and behave like clattn_forward and clattn_forward_host. Pass
 * the same `args` as to the forward pass: `out` and `lse` are now inputs, and `weights` is ignored. Paged,
 * ring and quantised KV caches return CLATTN_UNSUPPORTED. */
CLATTN_API clattn_status clattn_backward(clattn_plan *plan, const clattn_args *args,
                                         const clattn_gradients *gradients, const clattn_launch *launch,
                                         clattn_error *error);
CLATTN_API clattn_status clattn_backward_host(clattn_plan *plan, const clattn_args *args,
                                              const clattn_gradients *gradients, clattn_error *error);

/* Like clattn_workspace_size, but for clattn_backward. It reads `gradients` only to see which optional fields
 * are set. Pass NULL if none is. */
CLATTN_API clattn_status clattn_backward_workspace_size(const clattn_plan *plan, const clattn_args *args,
                                                        const clattn_gradients *gradients, uint64_t *bytes,
                                                        clattn_error *error);

CLATTN_END_DECLS

#endif
