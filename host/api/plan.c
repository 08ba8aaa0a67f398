#include <clattn/plan.h>

#include "host/core/sized.h"
#include "host/plan/plan.h"

clattn_status clattn_plan_create(clattn_device *device, const clattn_plan_options *options,
                                 clattn_plan **plan, clattn_error *error) {
    REQUIRE(plan, error);
    *plan = NULL;
    REQUIRE(device, error);
    REQUIRE(options, error);
    clattn_plan_options own;
    TRY(read_sized("options", options, &own, sizeof own, error));
    return create_plan(device, &own, plan, error);
}

void clattn_plan_release(clattn_plan *plan) {
    if (plan)
        release_plan(plan);
}

static clattn_status check_kind(clattn_kernel_kind kind, clattn_error *error) {
    return (unsigned)kind < KERNEL_KIND_COUNT
               ? CLATTN_OK
               : INVALID(error, "kind is %d, which is no clattn_kernel_kind", (int)kind);
}

clattn_status clattn_plan_describe(const clattn_plan *plan, clattn_kernel_kind kind, clattn_plan_info *info,
                                   clattn_error *error) {
    REQUIRE(plan, error);
    REQUIRE(info, error);
    TRY(check_kind(kind, error));
    clattn_plan_info own = describe_kernel(&plan->set, kind);
    return write_sized("info", info, &own, sizeof own, error);
}

clattn_status clattn_plan_query(const clattn_device *device, const clattn_plan_options *options,
                                clattn_kernel_kind kind, clattn_plan_info *info, clattn_error *error) {
    REQUIRE(device, error);
    REQUIRE(options, error);
    TRY(check_kind(kind, error));
    clattn_plan_options asked;
    clattn_plan_info own;
    TRY(read_sized("options", options, &asked, sizeof asked, error));
    TRY(rehearse_plan(device, &asked, kind, &own, error));
    return info ? write_sized("info", info, &own, sizeof own, error) : CLATTN_OK;
}
