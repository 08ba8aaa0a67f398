/* The search for tile sizes. */
#ifndef CLATTN_PLAN_TUNE_H
#define CLATTN_PLAN_TUNE_H

#include <clattn/tune.h>

#include "host/plan/plan.h"

/* Saves the best tiles of each of the plan's kernels in the tuning file. `options` is checked. */
clattn_status tune_plan(const clattn_plan *plan, const clattn_tune_options *options, clattn_error *error);

#endif
