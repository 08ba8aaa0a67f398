/* The summary that speeds up the dense rules, in both passes. */
#ifndef CLATTN_API_SUMMARY_H
#define CLATTN_API_SUMMARY_H

#include "host/runtime/submit.h"

/* Gives the call's summary its size, or drops it if it would not be used. With `wanted`, a call without one
 * asks for scratch memory. */
void size_summary(const clattn_plan *plan, call *c, bool wanted);

/* As submit_from_host, after making a summary if the call has none. */
clattn_status submit_summarised(clattn_plan *plan, enqueue_fn enqueue, call *c, clattn_error *error);

#endif
