#include <clattn/backward.h>

#include "host/args/describe.h"
#include "host/ops/backward.h"
#include "host/plan/plan.h"
#include "host/runtime/buffer.h"
#include "host/runtime/submit.h"

static clattn_status require_backward(const clattn_plan *plan, clattn_error *error) {
    return require_feature(&plan->set.layer, CLATTN_WITH_BACKWARD, "the backward pass", error);
}

clattn_status clattn_backward(clattn_plan *plan, const clattn_args *args, const clattn_gradients *gradients,
                              const clattn_launch *launch, clattn_error *error) {
    REQUIRE(plan, error);
    clattn_launch own;
    TRY(read_launch(plan->set.device, launch, &own, error));
    TRY(require_backward(plan, error));
    return run_backward(&plan->set, args, gradients, &own, error);
}

clattn_status clattn_backward_host(clattn_plan *plan, const clattn_args *args,
                                   const clattn_gradients *gradients, clattn_error *error) {
    REQUIRE(plan, error);
    TRY(require_backward(plan, error));
    return run_backward_from_host(&plan->set, args, gradients, error);
}

clattn_status clattn_backward_workspace_size(const clattn_plan *plan, const clattn_args *args,
                                             const clattn_gradients *gradients, uint64_t *bytes,
                                             clattn_error *error) {
    REQUIRE(plan, error);
    TRY(require_backward(plan, error));
    REQUIRE(bytes, error);
    call c;
    TRY(describe_backward_extents(&plan->set.layer, args, gradients, &c, error));
    *bytes = backward_workspace(&plan->set, &c);
    return check_buffer_size(plan->set.device, "the workspace", *bytes, error);
}
