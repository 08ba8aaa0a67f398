#include <clattn/merge.h>

#include "host/core/sized.h"
#include "host/runtime/device.h"
#include "host/runtime/submit.h"

static clattn_status describe_merge(const clattn_plan *plan, const clattn_merge_args *args, call *c,
                                    clattn_error *error) {
    REQUIRE(args, error);
    TRY(require_feature(&plan->layer, CLATTN_WITH_MERGE, "merging", error));
    clattn_merge_args a;
    TRY(read_sized("args", args, &a, sizeof a, error));
    TRY(check_range("batch", a.batch, 0, CLATTN_MAX_LENGTH, error));
    TRY(check_range("q_len", a.q_len, 0, CLATTN_MAX_LENGTH, error));

    const layer *l = &plan->layer;
    *c = (call){.args = {.batch = a.batch, .heads = l->heads, .kv_heads = l->heads, .q_len = a.q_len}};
    const tensor_shape out = shape_of(a.batch, l->heads, a.q_len, l->value_dim, l->type),
                       lse = shape_of(a.batch, l->heads, a.q_len, 1, CLATTN_F32);
    TRY(describe_tensor("out_a", &a.out_a, out, INPUT, &c->operands[OPERAND_OUT_A], error));
    TRY(describe_tensor("lse_a", &a.lse_a, lse, INPUT, &c->operands[OPERAND_LSE_A], error));
    TRY(describe_tensor("out_b", &a.out_b, out, INPUT, &c->operands[OPERAND_OUT_B], error));
    TRY(describe_tensor("lse_b", &a.lse_b, lse, INPUT, &c->operands[OPERAND_LSE_B], error));
    TRY(describe_tensor("out", &a.out, out, OUTPUT, &c->operands[OPERAND_OUT], error));
    return describe_tensor("lse", &a.lse, lse, OUTPUT | OPTIONAL, &c->operands[OPERAND_LSE], error);
}

static clattn_status enqueue_merge(void *owner, chain *ch, const call *c, clattn_error *error) {
    clattn_plan *plan = owner;
    return launch_over_rows(plan, ch, &plan->merge, c, error);
}

clattn_status clattn_merge(clattn_plan *plan, const clattn_merge_args *args, const clattn_launch *launch,
                           clattn_error *error) {
    REQUIRE(plan, error);
    clattn_launch own;
    call c;
    TRY(read_launch(plan->device, launch, &own, error));
    TRY(describe_merge(plan, args, &c, error));
    return submit(plan->device, enqueue_merge, plan, &c, &own, error);
}

clattn_status clattn_merge_host(clattn_plan *plan, const clattn_merge_args *args, clattn_error *error) {
    REQUIRE(plan, error);
    call c;
    TRY(describe_merge(plan, args, &c, error));
    return run_over_rows(plan, &plan->merge, &c, error);
}
