/* clattn: fused, masked attention on OpenCL devices.
 *
 *     clattn_device_create    choose a device, or wrap your own context
 *     clattn_plan_create      compile for types and head sizes: slow, done once
 *     clattn_forward          enqueue on your queue and buffers, or
 *     clattn_forward_host     compute on plain arrays and wait
 *     clattn_backward         the gradients, in the same two ways
 *
 * base.h has the conventions that every function follows.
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
