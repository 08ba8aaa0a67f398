/* The yardstick for decoding: what the device does when it only reads memory. */
#ifndef CLI_BANDWIDTH_H
#define CLI_BANDWIDTH_H

#include "device/engine.h"

/* In bytes per second, over a buffer far larger than the caches. */
bool measure_bandwidth(const engine *on, double *bytes_per_second, clattn_error *error);

#endif
