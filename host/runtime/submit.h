/* The two ways to run a checked call: on the caller's queue and buffers, or from the host. */
#ifndef CLATTN_RUNTIME_SUBMIT_H
#define CLATTN_RUNTIME_SUBMIT_H

#include "host/args/call.h"
#include "host/runtime/chain.h"
#include "host/runtime/device.h"

/* Enqueues the commands of a call whose operands are all in buffers. `owner` has the kernels. */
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

#endif
