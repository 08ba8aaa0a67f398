/* The backward pass: gradients of a loss, from the forward pass's saved output and log-sum-exp, in memory
 * that is linear in the length. The same call on the same device gives the same bits every time, though on
 * a CPU the last bits of dk and dv depend on the batch. */
#ifndef CLATTN_BACKWARD_H
#define CLATTN_BACKWARD_H

#include <clattn/attention.h>

CLATTN_BEGIN_DECLS

/* Each has the shape and the type of what it is the gradient of, and a layout of its own. The outputs share
 * no element with another tensor. They are overwritten, with zeros for padding and for keys that no query
 * sees; but packed tokens of no sequence are not touched. The bias gets no gradient. */
typedef struct clattn_gradients {
    size_t size;
    clattn_tensor dout;
    clattn_tensor dlse; /* optional, for a loss that uses lse too */

    clattn_tensor dq, dk, dv;
    clattn_array dsinks; /* optional; needs `sinks` */

    /* `out` and `lse` are a merged result over more keys than this call has. The call then gives its own
     * keys' gradients, and their share of dq. */
    bool merged;
} clattn_gradients;

/* These need a plan with CLATTN_WITH_BACKWARD, and behave as clattn_forward and clattn_forward_host do.
 * `args` are the forward pass's, whose `out` and `lse` are now inputs; `weights` is not looked at. Paged,
 * ring and quantised keys are CLATTN_UNSUPPORTED. */
CLATTN_API clattn_status clattn_backward(clattn_plan *plan, const clattn_args *args,
                                         const clattn_gradients *gradients, const clattn_launch *launch,
                                         clattn_error *error);
CLATTN_API clattn_status clattn_backward_host(clattn_plan *plan, const clattn_args *args,
                                              const clattn_gradients *gradients, clattn_error *error);

/* As clattn_workspace_size, for clattn_backward. Of `gradients` it matters only which optional fields are
 * set, and NULL means none. */
CLATTN_API clattn_status clattn_backward_workspace_size(const clattn_plan *plan, const clattn_args *args,
                                                        const clattn_gradients *gradients, uint64_t *bytes,
                                                        clattn_error *error);

CLATTN_END_DECLS

#endif
