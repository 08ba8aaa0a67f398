/* Queues and events as an engine has them. */
#ifndef HARNESS_QUEUES_H
#define HARNESS_QUEUES_H

#include <clattn/clattn.h>

/* On a device that has none, it says so and gives a queue that is in order. */
cl_command_queue out_of_order_queue(cl_context context, cl_device_id id);

bool is_complete(cl_event event);

#endif
