#include <clattn/tune.h>

#include "host/core/sized.h"
#include "host/plan/tune.h"
#include "host/runtime/tuning_file.h"

clattn_status clattn_tune(clattn_device *device, const clattn_plan_options *plan_options,
                          const clattn_tune_options *options, clattn_error *error) {
    REQUIRE(device, error);
    REQUIRE(plan_options, error);
    clattn_tune_options own;
    TRY(read_sized("options", options, &own, sizeof own, error));
    TRY(check_range("batch", own.batch, 0, 1 << 12, error));
    TRY(check_range("length", own.length, 0, 1 << 20, error));
    TRY(check_range("candidates", own.candidates, 0, INT32_MAX, error));
    if (!device->cache_dir)
        return INVALID(error, "the device has no cache_dir to keep the result in");

    TRY(check_tuning_can_be_saved(device, error));

    clattn_plan *plan = NULL;
    TRY(clattn_plan_create(device, plan_options, &plan, error));
    const clattn_status status = tune_plan(plan, &own, error);
    clattn_plan_release(plan);
    return status;
}
