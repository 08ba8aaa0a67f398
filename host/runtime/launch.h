/* Enqueueing the kernels of a call. */
#ifndef CLATTN_RUNTIME_LAUNCH_H
#define CLATTN_RUNTIME_LAUNCH_H

#include "host/families/grid.h"
#include "host/runtime/chain.h"

/* Checks that every operand's buffer belongs to the context, and holds the operand. */
clattn_status check_buffers(cl_context context, const call *c, clattn_error *error);

/* Sets the arguments that KERNEL_PARAMETERS declares. A backend's own follow at KERNEL_PARAMETER_COUNT. */
enum { KERNEL_PARAMETER_COUNT = 1 + MOST_KERNEL_OPERANDS };
clattn_status bind_call(cl_kernel kernel, signature takes, const call *c, const tile_grid *grid,
                        clattn_error *error);

/* Launches `groups` of the schedule's work-groups, from the grid's first_group. Only one thread may use
 * `kernel` at once. `event` is for extend_chain. */
clattn_status enqueue_slice(const chain *ch, cl_kernel kernel, const call *c, const tile_grid *grid,
                            const schedule *s, uint32_t groups, cl_event *event, clattn_error *error);

#endif
