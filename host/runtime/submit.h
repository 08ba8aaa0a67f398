/* The two ways to run a checked call: on the caller's queue and buffers, or from the host. */
#ifndef CLATTN_RUNTIME_SUBMIT_H
#define CLATTN_RUNTIME_SUBMIT_H

#include "host/plan/plan.h"
#include "host/runtime/launch.h"

/* Enqueues the commands of a call whose operands are all in buffers. `owner` is a plan or a cache. */
typedef clattn_status (*enqueue_fn)(void *owner, chain *ch, const call *c, clattn_error *error);

/* Reads the caller's launch, which may be NULL, and clears its `done`. */
clattn_status read_launch(const clattn_device *device, const clattn_launch *launch, clattn_launch *own,
                          clattn_error *error);

/* `launch` is from read_launch. */
clattn_status submit(const clattn_device *device, enqueue_fn enqueue, void *owner, const call *c,
                     const clattn_launch *launch, clattn_error *error);

/* Waits for the results. An operand that has a span, and neither a buffer nor a host address, is scratch
 * memory, which comes from the pool. */
clattn_status submit_from_host(clattn_device *device, enqueue_fn enqueue, void *owner, call *c,
                               clattn_error *error);

/* Runs one of the plan's kernels over the whole grid, in slices. */
clattn_status launch_kernel(clattn_plan *plan, chain *ch, cl_kernel kernel, const call *c, const schedule *s,
                            clattn_error *error);

/* The same for a small kernel. */
clattn_status launch_small(clattn_plan *plan, chain *ch, const small_kernel *k, const call *c, row_work work,
                           clattn_error *error);

/* With a work-group for each row of each head. */
clattn_status launch_over_rows(clattn_plan *plan, chain *ch, const small_kernel *k, const call *c,
                               clattn_error *error);

/* The same as a whole call from the host. */
clattn_status run_over_rows(clattn_plan *plan, const small_kernel *k, call *c, clattn_error *error);

/* Without a buffer, the call asks for scratch memory. */
static inline void set_workspace(call *c, cl_mem buffer, uint64_t bytes) {
    c->operands[OPERAND_WORKSPACE] = bytes ? operand_in("workspace", buffer, 0, bytes) : (operand){0};
}

#endif
