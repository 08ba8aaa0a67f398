/* Waiting for the device. clFinish alone says nothing of a failed command on ROCm or Rusticl. */
#ifndef CLI_EVENTS_H
#define CLI_EVENTS_H

#include "support/failure.h"

/* Waits for the queue, and fails unless each event's command has completed. It releases the events, and
 * passes over those that are NULL. */
bool finish_events(cl_command_queue queue, const cl_event *events, size_t count, clattn_error *error);

#endif
