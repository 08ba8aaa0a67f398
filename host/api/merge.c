#include <clattn/merge.h>

#include "host/args/describe.h"
#include "host/plan/plan.h"
#include "host/runtime/submit.h"

clattn_status clattn_merge(clattn_plan *plan, const clattn_merge_args *args, const clattn_launch *launch,
                           clattn_error *error) {
    REQUIRE(plan, error);
    clattn_launch own;
    call c;
    TRY(read_launch(plan->set.device, launch, &own, error));
    TRY(describe_merge(&plan->set.layer, args, &c, error));
    return submit(plan->set.device, launch_over_rows, plan->set.merge, &c, &own, error);
}

clattn_status clattn_merge_host(clattn_plan *plan, const clattn_merge_args *args, clattn_error *error) {
    REQUIRE(plan, error);
    call c;
    TRY(describe_merge(&plan->set.layer, args, &c, error));
    return submit_from_host(plan->set.device, launch_over_rows, plan->set.merge, &c, error);
}
