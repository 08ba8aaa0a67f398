/* The yardstick for a kernel's speed: what the device does when it only multiplies and adds. */
#ifndef CLI_PEAK_H
#define CLI_PEAK_H

#include "device/engine.h"

/* In float32 operations per second, of which a multiply-add is two. Matrix units are not used. */
bool measure_peak(const engine *on, double *flops, clattn_error *error);

#endif
