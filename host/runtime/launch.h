/* Enqueueing the kernels of a call. */
#ifndef CLATTN_RUNTIME_LAUNCH_H
#define CLATTN_RUNTIME_LAUNCH_H

#include "host/families/grid.h"

/* Commands that run one after another on any queue: the first waits for the caller's events, and each of the
 * others for the one before. */
typedef struct chain {
    cl_command_queue queue;
    const cl_event *wait_list;
    cl_uint wait_count;
    cl_event last;
} chain;

/* Takes the event of a command that was just enqueued with the chain's wait list. */
void extend_chain(chain *ch, cl_event event);

/* Makes what follows wait for `event` too. */
clattn_status join_chain(chain *ch, cl_event event, clattn_error *error);

/* Ends the chain. `done`, if not NULL, receives an event for all of it, unless `status` is a failure. */
clattn_status end_chain(chain *ch, clattn_status status, cl_event *done, clattn_error *error);

/* Checks that every operand's buffer belongs to the context, and holds the operand. */
clattn_status check_buffers(cl_context context, const call *c, clattn_error *error);

/* Sets the arguments that KERNEL_PARAMETERS declares. Any more follow at KERNEL_PARAMETER_COUNT. */
enum { KERNEL_PARAMETER_COUNT = 1 + OPERAND_COUNT };
clattn_status bind_call(cl_kernel kernel, const call *c, const tile_grid *grid, clattn_error *error);

/* Runs the whole grid. Only one thread may use `kernel` at once. */
clattn_status enqueue_grid(chain *ch, cl_kernel kernel, const call *c, const schedule *s,
                           clattn_error *error);

#endif
