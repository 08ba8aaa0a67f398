#include "host/ops/backward.h"

#include "host/args/describe.h"
#include "host/families/backward.h"
#include "host/ops/block_mask.h"

uint64_t backward_workspace(const kernel_set *set, const call *c) {
    return backward_workspace_bytes(&set->backward->recipe, &set->device->target, &set->layer, c);
}

static clattn_status enqueue_backward(void *owner, chain *ch, const call *c, clattn_error *error) {
    const kernel_set *set = owner;
    for (kernel_role role = KERNEL_PREPARE_ROWS; role <= KERNEL_SINK_GRADIENTS; role++) {
        schedule s;
        TRY(schedule_backward(&set->backward->recipe, &set->device->target, &set->layer, c, role, &s, error));
        TRY(launch_kernel(set->backward, (int)role, ch, c, &s, error));
    }
    if (!has_operand(c, OPERAND_DBIAS))
        return CLATTN_OK;
    schedule s;
    TRY(schedule_dbias(&set->dbias->recipe, &set->device->target, &set->layer, c, &s, error));
    return launch_kernel(set->dbias, SMALL_KERNEL_ENTRY, ch, c, &s, error);
}

clattn_status run_backward(kernel_set *set, const clattn_args *args, const clattn_gradients *gradients,
                           const clattn_launch *launch, clattn_error *error) {
    call c;
    TRY(describe_backward(&set->layer, args, gradients, &c, error));
    size_block_mask(set, &c, false);
    set_workspace(&c, launch->workspace, backward_workspace(set, &c));
    return submit(set->device, enqueue_backward, set, &c, launch, error);
}

clattn_status run_backward_from_host(kernel_set *set, const clattn_args *args,
                                     const clattn_gradients *gradients, clattn_error *error) {
    call c;
    TRY(describe_backward(&set->layer, args, gradients, &c, error));
    set_workspace(&c, NULL, backward_workspace(set, &c));
    return submit_with_block_mask(set, enqueue_backward, &c, error);
}
