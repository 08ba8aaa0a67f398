/* clattn: fused, masked attention on OpenCL devices.
 *
 *     clattn_device_create    chooses a device, or wraps your own context
 *     clattn_plan_create      compiles kernels for a layer's types and head sizes: slow, so do it once
 *     clattn_forward          enqueues attention on your queue and buffers
 *     clattn_forward_host     computes attention over plain arrays, and waits
 *     clattn_backward         computes the gradients; it has a _host form too
 *
 * base.h has the conventions that every function follows, and docs/functions.md lists all the functions.
 */
#ifndef CLATTN_CLATTN_H
#define CLATTN_CLATTN_H

#include <clattn/attention.h>
#include <clattn/backward.h>
#include <clattn/base.h>
#include <clattn/cache.h>
#include <clattn/device.h>
#include <clattn/inspect.h>
#include <clattn/merge.h>
#include <clattn/plan.h>
#include <clattn/tune.h>

#endif
