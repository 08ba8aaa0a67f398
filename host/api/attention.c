#include <clattn/attention.h>

#include "host/args/describe.h"
#include "host/ops/block_mask.h"
#include "host/ops/forward.h"
#include "host/plan/plan.h"
#include "host/runtime/buffer.h"

clattn_status clattn_forward(clattn_plan *plan, const clattn_args *args, const clattn_launch *launch,
                             clattn_error *error) {
    REQUIRE(plan, error);
    clattn_launch own;
    TRY(read_launch(plan->set.device, launch, &own, error));
    return run_forward(&plan->set, args, &own, error);
}

clattn_status clattn_forward_host(clattn_plan *plan, const clattn_args *args, clattn_error *error) {
    REQUIRE(plan, error);
    return run_forward_from_host(&plan->set, args, error);
}

clattn_status clattn_workspace_size(const clattn_plan *plan, const clattn_args *args, uint64_t *bytes,
                                    clattn_error *error) {
    REQUIRE(plan, error);
    REQUIRE(bytes, error);
    call c;
    TRY(describe_mask(args, &c, error));
    *bytes = forward_workspace(&plan->set, &c);
    return check_buffer_size(plan->set.device, "the workspace", *bytes, error);
}

clattn_status clattn_summarise(clattn_plan *plan, const clattn_args *args, const clattn_launch *launch,
                               clattn_error *error) {
    REQUIRE(plan, error);
    clattn_launch own;
    call c;
    TRY(read_launch(plan->set.device, launch, &own, error));
    TRY(describe_visibility(&plan->set.layer, args, &c, error));
    size_block_mask(&plan->set, &c, true);
    return submit(plan->set.device, enqueue_block_mask, &plan->set, &c, &own, error);
}

clattn_status clattn_summary_size(const clattn_plan *plan, const clattn_args *args, uint64_t *bytes,
                                  clattn_error *error) {
    REQUIRE(plan, error);
    REQUIRE(bytes, error);
    call c;
    TRY(describe_visibility(&plan->set.layer, args, &c, error));
    *bytes = block_mask_bytes(&plan->set, &c);
    return check_buffer_size(plan->set.device, "the summary", *bytes, error);
}
