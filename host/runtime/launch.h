/* Enqueueing a kernel for a call. */
#ifndef CLATTN_RUNTIME_LAUNCH_H
#define CLATTN_RUNTIME_LAUNCH_H

#include "host/core/call.h"

/* Checks that `buffer` belongs to the context and holds `bytes` from `offset`. */
clattn_status check_buffer(cl_context context, const char *name, cl_mem buffer, uint64_t offset,
                           uint64_t bytes, clattn_error *error);

/* The call's arguments with its operands' offsets and strides filled in. */
launch_args arguments_of(const call *c);

/* Sets the arguments that KERNEL_PARAMETERS declares. Any more follow at KERNEL_PARAMETER_COUNT. */
enum { KERNEL_PARAMETER_COUNT = 1 + OPERAND_COUNT };
clattn_status bind_call(cl_kernel kernel, const call *c, const launch_args *args, clattn_error *error);

/* Runs the whole grid, at most `per_launch` groups at a time. Only one thread may use `kernel` at once. */
clattn_status enqueue_grid(cl_kernel kernel, const call *c, launch_args args, int items, uint32_t per_launch,
                           const clattn_launch *launch, clattn_error *error);

#endif
