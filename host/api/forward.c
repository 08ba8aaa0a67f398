#include "host/api/forward.h"

#include "host/api/summary.h"
#include "host/runtime/device.h"

static bool is_empty(const call *c) {
    return c->args.batch == 0 || c->args.q_len == 0;
}

static bool needs_decode_kernel(const clattn_plan *plan, const call *c) {
    return plan->decode &&
           (!needs_main_kernel(plan, c) || has_operand(c, OPERAND_Q_LENS) || has_operand(c, OPERAND_CU_Q));
}

static uint64_t bytes_of_splits(const clattn_plan *plan, const call *c) {
    return partial_bytes(plan->decode ? &plan->decode->recipe : &plan->recipe, &plan->device->target,
                         &plan->layer, c);
}

uint64_t workspace_for(const clattn_plan *plan, const call *c) {
    if (is_empty(c))
        return 0;
    if (plan->backend)
        return plan->backend->workspace_bytes(&plan->layer, &c->args);
    const uint64_t legs = needs_main_kernel(plan, c)
                              ? attention_pause_bytes(&plan->recipe, &plan->device->target, &plan->layer, c)
                              : 0;
    return MAX_OF(legs, bytes_of_splits(plan, c));
}

/* A program may have a workspace for decoding alone, or none. Its launches are then merely long. */
static clattn_status offer_workspace(const clattn_plan *plan, call *c, cl_mem buffer, clattn_error *error) {
    const uint64_t wanted = workspace_for(plan, c);
    const bool is_needed = !wanted || plan->backend || plan->device->target.loop_limit;
    const uint64_t least = is_needed ? wanted : bytes_of_splits(plan, c);
    size_t size = 0;
    if (buffer && least < wanted)
        TRY(OPENCL(error, clGetMemObjectInfo, buffer, CL_MEM_SIZE, sizeof size, &size, NULL));
    set_workspace(c, buffer, size >= wanted ? wanted : least);
    return CLATTN_OK;
}

static clattn_status enqueue_kernel(clattn_plan *plan, chain *ch, const call *c, int serves, int few,
                                    clattn_error *error) {
    const target *t = &plan->device->target;
    schedule attending, combining;
    TRY(schedule_attention(&plan->recipe, t, &plan->layer, c, serves, few, &attending, error));
    TRY(launch_kernel(plan, ch, plan->kernels[KERNEL_ATTEND], c, &attending, error));
    if (attending.grid.splits == 1)
        return CLATTN_OK;
    TRY(schedule_combining(&plan->recipe, t, c, &attending, &combining, error));
    return launch_kernel(plan, ch, plan->kernels[KERNEL_COMBINE], c, &combining, error);
}

static clattn_status enqueue_softmax(clattn_plan *plan, chain *ch, const call *c, clattn_error *error) {
    if (plan->backend)
        return plan->backend->enqueue(plan->program.handle, &plan->layer, ch, c, error);
    if (!needs_decode_kernel(plan, c))
        return enqueue_kernel(plan, ch, c, SERVES_ALL, plan->recipe.few, error);
    const int few = plan->decode->recipe.few;
    if (!needs_main_kernel(plan, c))
        return enqueue_kernel(plan->decode, ch, c, SERVES_ALL, few, error);
    TRY(enqueue_kernel(plan, ch, c, SERVES_MANY, few, error));
    return enqueue_kernel(plan->decode, ch, c, SERVES_FEW, few, error);
}

clattn_status enqueue_attention(void *owner, chain *ch, const call *c, clattn_error *error) {
    clattn_plan *plan = owner;
    if (is_empty(c))
        return CLATTN_OK;
    TRY(enqueue_softmax(plan, ch, c, error));
    if (c->args.draft_steps)
        TRY(launch_small(plan, ch, &plan->drafts, c, rows_from_lse(&plan->drafts.recipe, &plan->layer, c),
                         error));
    return has_operand(c, OPERAND_WEIGHTS) ? launch_over_rows(plan, ch, &plan->weights, c, error) : CLATTN_OK;
}

clattn_status clattn_forward(clattn_plan *plan, const clattn_args *args, const clattn_launch *launch,
                             clattn_error *error) {
    REQUIRE(plan, error);
    clattn_launch own;
    call c;
    TRY(read_launch(plan->device, launch, &own, error));
    TRY(describe_call(&plan->layer, args, &c, error));
    size_summary(plan, &c, false);
    TRY(offer_workspace(plan, &c, own.workspace, error));
    return submit(plan->device, enqueue_attention, plan, &c, &own, error);
}

clattn_status clattn_forward_host(clattn_plan *plan, const clattn_args *args, clattn_error *error) {
    REQUIRE(plan, error);
    call c;
    TRY(describe_call(&plan->layer, args, &c, error));
    set_workspace(&c, NULL, workspace_for(plan, &c));
    return submit_summarised(plan, enqueue_attention, &c, error);
}

clattn_status clattn_workspace_size(const clattn_plan *plan, const clattn_args *args, uint64_t *bytes,
                                    clattn_error *error) {
    REQUIRE(plan, error);
    REQUIRE(bytes, error);
    call c;
    TRY(describe_mask(args, &c, error));
    *bytes = workspace_for(plan, &c);
    return check_fits(plan->device, "the workspace", *bytes, error);
}
