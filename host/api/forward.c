/* The forward pass, and the summary that speeds up its dense rules. */
#include "host/api/submit.h"
#include "host/runtime/device.h"

/* Which of the plan's two kernels a call needs. Each sequence's own length decides which serves it. */
static bool needs_main_kernel(const clattn_plan *plan, const call *c) {
    return !plan->decode || c->args.q_len > plan->decode->recipe.few;
}

static bool needs_decode_kernel(const clattn_plan *plan, const call *c) {
    return plan->decode &&
           (!needs_main_kernel(plan, c) || has_operand(c, OPERAND_Q_LENS) || has_operand(c, OPERAND_CU_Q));
}

uint64_t workspace_for(const clattn_plan *plan, const call *c) {
    if (is_empty(c))
        return 0;
    if (plan->backend)
        return plan->backend->workspace_bytes(&plan->layer, &c->args);
    return partial_bytes(plan->decode ? &plan->decode->recipe : &plan->recipe, &plan->device->target,
                         &plan->layer, c);
}

static clattn_status enqueue_kernel(clattn_plan *plan, chain *ch, const call *c, int serves, int few,
                                    clattn_error *error) {
    const target *t = &plan->device->target;
    schedule attending, combining;
    TRY(schedule_attention(&plan->recipe, t, &plan->layer, c, serves, few, &attending, error));
    TRY(launch_kernel(plan, ch, plan->attend, c, &attending, error));
    if (attending.grid.splits == 1)
        return CLATTN_OK;
    TRY(schedule_combining(&plan->recipe, t, c, &attending, &combining, error));
    return launch_kernel(plan, ch, plan->combine, c, &combining, error);
}

clattn_status enqueue_attention(void *owner, chain *ch, const call *c, clattn_error *error) {
    clattn_plan *plan = owner;
    if (is_empty(c))
        return CLATTN_OK;
    if (plan->backend)
        return plan->backend->enqueue(plan->program, &plan->layer, ch, c, error);
    if (!needs_decode_kernel(plan, c))
        return enqueue_kernel(plan, ch, c, SERVES_ALL, plan->recipe.few, error);
    const int few = plan->decode->recipe.few;
    if (!needs_main_kernel(plan, c))
        return enqueue_kernel(plan->decode, ch, c, SERVES_ALL, few, error);
    TRY(enqueue_kernel(plan, ch, c, SERVES_MANY, few, error));
    return enqueue_kernel(plan->decode, ch, c, SERVES_FEW, few, error);
}

static uint64_t summary_bytes(const clattn_plan *plan, const call *c) {
    if (!plan->summarise || !has_dense_rules(c) || !needs_main_kernel(plan, c))
        return 0;
    const uint64_t heads = (uint64_t)c->args.batch * (uint64_t)c->args.summary_heads;
    const uint64_t cells = (uint64_t)DIVIDE_UP(c->args.q_len, plan->recipe.row_step) *
                           (uint64_t)DIVIDE_UP(c->args.kv_len, plan->recipe.tiles.size[TILE_KEYS]);
    return cells && heads > INT64_MAX / cells ? INT64_MAX : heads * cells;
}

static clattn_status enqueue_summary(void *owner, chain *ch, const call *c, clattn_error *error) {
    clattn_plan *plan = owner;
    if (!has_operand(c, OPERAND_SUMMARY))
        return CLATTN_OK;
    call heads_in_use = *c;
    heads_in_use.args.heads = heads_in_use.args.kv_heads = c->args.summary_heads;
    schedule s;
    TRY(schedule_rows(&plan->recipe, &plan->device->target, &heads_in_use, plan->recipe.row_step, &s, error));
    return launch_kernel(plan, ch, plan->summarise, &heads_in_use, &s, error);
}

static clattn_status enqueue_both(void *owner, chain *ch, const call *c, clattn_error *error) {
    TRY(enqueue_summary(owner, ch, c, error));
    return enqueue_attention(owner, ch, c, error);
}

/* With `wanted`, an operand without a buffer asks for one. */
static void set_scratch(call *c, int which, const char *name, cl_mem buffer, uint64_t bytes, bool wanted) {
    c->operands[which] = bytes && (buffer || wanted) ? operand_in(name, buffer, 0, bytes) : (operand){0};
}

static void size_summary(const clattn_plan *plan, call *c, bool wanted) {
    set_scratch(c, OPERAND_SUMMARY, "summary", c->operands[OPERAND_SUMMARY].buffer, summary_bytes(plan, c),
                wanted);
}

clattn_status clattn_forward(clattn_plan *plan, const clattn_args *args, const clattn_launch *launch,
                             clattn_error *error) {
    REQUIRE(plan, error);
    clattn_launch own;
    call c;
    TRY(read_launch(plan->device, launch, &own, error));
    TRY(describe_call(&plan->layer, args, &c, error));
    size_summary(plan, &c, false);
    set_scratch(&c, OPERAND_WORKSPACE, "workspace", own.workspace, workspace_for(plan, &c), true);
    return submit(plan->device, enqueue_attention, plan, &c, &own, error);
}

clattn_status clattn_forward_host(clattn_plan *plan, const clattn_args *args, clattn_error *error) {
    REQUIRE(plan, error);
    call c;
    TRY(describe_call(&plan->layer, args, &c, error));
    size_summary(plan, &c, true);
    set_scratch(&c, OPERAND_WORKSPACE, "workspace", NULL, workspace_for(plan, &c), true);
    return submit_from_host(
        plan->device, c.operands[OPERAND_SUMMARY].buffer ? enqueue_attention : enqueue_both, plan, &c, error);
}

clattn_status clattn_summarise(clattn_plan *plan, const clattn_args *args, const clattn_launch *launch,
                               clattn_error *error) {
    REQUIRE(plan, error);
    clattn_launch own;
    call c;
    TRY(read_launch(plan->device, launch, &own, error));
    TRY(describe_visibility(&plan->layer, args, &c, error));
    size_summary(plan, &c, true);
    return submit(plan->device, enqueue_summary, plan, &c, &own, error);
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

clattn_status clattn_summary_size(const clattn_plan *plan, const clattn_args *args, uint64_t *bytes,
                                  clattn_error *error) {
    REQUIRE(plan, error);
    REQUIRE(bytes, error);
    call c;
    TRY(describe_visibility(&plan->layer, args, &c, error));
    *bytes = summary_bytes(plan, &c);
    return check_fits(plan->device, "the summary", *bytes, error);
}
