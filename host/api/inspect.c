/* Questions for tools and tests. */
#include <clattn/inspect.h>

#include <stdlib.h>

#include "host/args/sequences.h"
#include "host/check/reference.h"
#include "host/runtime/submit.h"

extern const char plain_pairs_source[];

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
    *pairs = 0;
    for (int b = 0; b < c.args.batch; b++) {
        const sequence s = sequence_on_host(&c, b);
        for (int i = 0; i < s.q_len; i++) {
            const key_ranges keys = disjoint(keys_of_query(&s, i));
            *pairs += (uint64_t)(keys.kept_end + (keys.near_end - keys.near_begin) + c.args.draft_steps);
        }
    }
    return CLATTN_OK;
}

static clattn_status describe_pairs(const call *c, const uint8_t *visible, int role, operand *o,
                                    clattn_error *error) {
    const tensor_shape shape = {c->args.batch, c->args.heads, c->args.q_len, (uint64_t)slot_count(&c->args),
                                1};
    return describe_tensor("visible", &(clattn_tensor){.host = visible}, shape, role, o, error);
}

clattn_status clattn_visible_pairs(clattn_plan *plan, const clattn_args *args, uint8_t *visible,
                                   clattn_error *error) {
    REQUIRE(plan, error);
    call c;
    TRY(describe_visibility(&plan->layer, args, &c, error));
    TRY(describe_pairs(&c, visible, OUTPUT, &c.operands[OPERAND_OUT], error));
    if (!has_operand(&c, OPERAND_OUT))
        return CLATTN_OK;
    small_kernel pairs;
    TRY(build_small_kernel(plan->device, NULL, &plan->layer,
                           (small_source){"pairs", plain_pairs_source, NULL}, &pairs, error));
    const clattn_status status = run_over_rows(plan, &pairs, &c, error);
    clReleaseKernel(pairs.kernel);
    return status;
}

typedef clattn_status (*compare_fn)(const layer *l, const call *c, double *worst, clattn_error *error);

/* Only the device can evaluate mask_fn, so the reference gets its verdicts as a dense mask. */
static clattn_status check_call(clattn_plan *plan, const clattn_args *args, call *c, compare_fn compare,
                                double *worst, clattn_error *error) {
    TRY(require_on_host(c, error));
    if (!plan->layer.mask_fn)
        return compare(&plan->layer, c, worst, error);
    uint8_t *visible = calloc((size_t)c->args.batch * (size_t)c->args.heads + 1,
                              (size_t)c->args.q_len * (size_t)slot_count(&c->args) + 1);
    clattn_status status = visible ? clattn_visible_pairs(plan, args, visible, error) : NO_MEMORY(error);
    if (status == CLATTN_OK)
        status = describe_pairs(c, visible, INPUT, &c->operands[OPERAND_MASK], error);
    if (status == CLATTN_OK)
        status = compare(&plan->layer, c, worst, error);
    free(visible);
    return status;
}

clattn_status clattn_check_result(clattn_plan *plan, const clattn_args *args, double *worst,
                                  clattn_error *error) {
    REQUIRE(plan, error);
    call c;
    TRY(describe_call(&plan->layer, args, &c, error));
    return check_call(plan, args, &c, compare_with_reference, worst, error);
}

clattn_status clattn_check_gradients(clattn_plan *plan, const clattn_args *args,
                                     const clattn_gradients *gradients, double *worst, clattn_error *error) {
    REQUIRE(plan, error);
    call c;
    TRY(describe_backward(&plan->layer, args, gradients, &c, error));
    if (c.args.merged)
        return FAIL(error, CLATTN_UNSUPPORTED, "merged is set, but the check needs all of the keys");
    return check_call(plan, args, &c, compare_gradients, worst, error);
}
