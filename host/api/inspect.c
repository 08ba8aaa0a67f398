/* Questions for tools and tests. */
#include <clattn/inspect.h>

#include <stdlib.h>

#include "host/args/describe.h"
#include "host/check/reference.h"
#include "host/plan/compile.h"
#include "host/plan/plan.h"
#include "host/runtime/submit.h"

clattn_status clattn_visible_keys(const clattn_args *args, int32_t sequence_index, int32_t query,
                                  clattn_span spans[2], clattn_error *error) {
    REQUIRE(spans, error);
    call c;
    TRY(describe_mask(args, &c, error));
    TRY(require_on_host(&c, error));
    TRY(check_range("sequence_index", sequence_index, 0, c.args.batch - 1, error));
    TRY(check_range("query", query, 0, c.args.q_len - 1, error));
    const sequence s = sequence_on_host(&c, sequence_index);
    const key_ranges keys = disjoint(keys_of_query(&s, query));
    spans[0] = (clattn_span){s.left_pad, s.left_pad + keys.kept_end};
    spans[1] = (clattn_span){s.left_pad + keys.near_begin, s.left_pad + keys.near_end};
    return CLATTN_OK;
}

clattn_status clattn_count_pairs(const clattn_args *args, uint64_t *pairs, clattn_error *error) {
    REQUIRE(pairs, error);
    call c;
    TRY(describe_mask(args, &c, error));
    TRY(require_on_host(&c, error));
    *pairs = count_pairs(&c);
    return CLATTN_OK;
}

clattn_status clattn_visible_pairs(clattn_plan *plan, const clattn_args *args, uint8_t *visible,
                                   clattn_error *error) {
    REQUIRE(plan, error);
    call c;
    TRY(describe_visibility(&plan->set.layer, args, &c, error));
    TRY(describe_pairs(&c, visible, OUTPUT, &c.operands[OPERAND_VISIBLE], error));
    if (!has_operand(&c, OPERAND_VISIBLE))
        return CLATTN_OK;
    compiled_kernel *pairs = NULL;
    TRY(compile_pairs(&plan->set, &pairs, error));
    const clattn_status status = submit_from_host(plan->set.device, launch_over_rows, pairs, &c, error);
    release_kernel(pairs);
    return status;
}

typedef clattn_status (*compare_fn)(const layer *l, const call *c, double *worst, clattn_error *error);

/* Only the device can evaluate mask_fn, so the reference gets its verdicts as a dense mask. */
static clattn_status check_call(clattn_plan *plan, const clattn_args *args, call *c, compare_fn compare,
                                double *worst, clattn_error *error) {
    TRY(require_on_host(c, error));
    if (!plan->set.layer.mask_fn)
        return compare(&plan->set.layer, c, worst, error);
    uint8_t *visible = calloc((size_t)c->args.batch * (size_t)c->args.heads + 1,
                              (size_t)c->args.q_len * (size_t)slot_count(&c->args) + 1);
    clattn_status status = visible ? clattn_visible_pairs(plan, args, visible, error) : NO_MEMORY(error);
    if (status == CLATTN_OK)
        status = describe_pairs(c, visible, INPUT, &c->operands[OPERAND_MASK], error);
    if (status == CLATTN_OK)
        status = compare(&plan->set.layer, c, worst, error);
    free(visible);
    return status;
}

clattn_status clattn_check_result(clattn_plan *plan, const clattn_args *args, double *worst,
                                  clattn_error *error) {
    REQUIRE(plan, error);
    call c;
    TRY(describe_call(&plan->set.layer, args, &c, error));
    return check_call(plan, args, &c, compare_with_reference, worst, error);
}

clattn_status clattn_check_gradients(clattn_plan *plan, const clattn_args *args,
                                     const clattn_gradients *gradients, double *worst, clattn_error *error) {
    REQUIRE(plan, error);
    call c;
    TRY(describe_backward(&plan->set.layer, args, gradients, &c, error));
    if (c.args.merged)
        return FAIL(error, CLATTN_UNSUPPORTED, "merged is set, but the check needs all of the keys");
    return check_call(plan, args, &c, compare_gradients, worst, error);
}
