/* Ordering a call's commands, and waiting for them. */
#ifndef CLATTN_RUNTIME_CHAIN_H
#define CLATTN_RUNTIME_CHAIN_H

#include "host/core/error.h"

enum { MOST_WATCHED = 8 };

/* The commands of a call that waits, oldest first. Each event is read, since on some drivers a failure shows
 * neither in clFinish nor in the commands that follow. */
typedef struct watch {
    cl_event events[MOST_WATCHED];
    int count;
    const volatile int32_t *stop; /* the caller's, or NULL */
} watch;

/* Waits for a command, and returns its failure. */
clattn_status await_event(cl_event event, clattn_error *error);

/* Takes the event of a command that was just enqueued. When the watch is full, it waits for the oldest. */
clattn_status watch_event(watch *w, cl_event event, clattn_error *error);

/* Waits for all the commands and lets go of them. Returns the first failure. */
clattn_status await_watched(watch *w, clattn_error *error);

/* Commands that run one after another on any queue: the first waits for the caller's events, and each of the
 * others for the one before. */
typedef struct chain {
    cl_command_queue queue;
    const cl_event *wait_list;
    cl_uint wait_count;
    cl_event last;
    cl_event *first;  /* optional: receives a reference to the first command's event */
    watch *watch;     /* if the call waits: it takes the events that the chain is done with */
    double unflushed; /* the work since the last flush, in full slices */
} chain;

/* Takes the event of a command that was just enqueued with the chain's wait list. */
clattn_status extend_chain(chain *ch, cl_event event, clattn_error *error);

/* Writes `bytes` of `pattern` into the buffer. OpenCL copies a pattern at once. */
clattn_status fill_in_chain(chain *ch, cl_mem buffer, size_t offset, const void *pattern, size_t bytes,
                            clattn_error *error);

/* Replaces `kept`, which may be NULL, with the chain's last event, also after a failure. */
clattn_status keep_last_event(chain *ch, cl_event *kept, clattn_error *error);

/* `event` may be NULL. */
void release_event(cl_event event);

/* Makes what follows wait for `event` too. `failed` receives whether it has ended in an error. */
clattn_status join_chain(chain *ch, cl_event event, bool *failed, clattn_error *error);

/* Comes before a launch of `share` of a full slice. A driver's watchdog times all that is flushed together,
 * or even from when it was queued. So this flushes once for each slice, and a call that waits has two in
 * flight at most. */
clattn_status pace_chain(chain *ch, double share, clattn_error *error);

/* Ends the chain. `done`, if not NULL, receives an event for all of it. After a failure, neither it nor
 * `first` has one. */
clattn_status end_chain(chain *ch, clattn_status status, cl_event *done, clattn_error *error);

#endif
