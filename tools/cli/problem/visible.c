#include "problem/visible.h"

#include "problem/sequences.h"

#include <math.h>
#include <string.h>

/* One query's rows of the dense mask and the bias, each of which may be NULL. */
typedef struct dense_rows {
    const char *mask;
    const float *bias;
} dense_rows;

static void visit_unhidden(dense_rows rows, clattn_span slots, span_visitor *visit, void *user) {
    int32_t begin = slots.begin;
    for (int32_t slot = begin; (rows.mask || rows.bias) && slot < slots.end; slot++)
        if ((rows.mask && !rows.mask[slot]) || (rows.bias && rows.bias[slot] == -INFINITY)) {
            if (begin < slot)
                visit(user, (clattn_span){begin, slot});
            begin = slot + 1;
        }
    if (begin < slots.end)
        visit(user, (clattn_span){begin, slots.end});
}

bool visit_visible_keys(const problem *work, int32_t sequence, int32_t head, int32_t query,
                        span_visitor *visit, void *user, clattn_error *error) {
    const clattn_args *args = &work->args;
    clattn_span spans[2];
    if (!ok(clattn_visible_keys(args, sequence, query, spans, error)))
        return false;
    const dense_rows rows = {args->mask.host ? problem_row(work, TENSOR_MASK, sequence, head, query) : NULL,
                             args->bias.host ? problem_row(work, TENSOR_BIAS, sequence, head, query) : NULL};
    for (size_t i = 0; i < COUNT_OF(spans); i++)
        visit_unhidden(rows, spans[i], visit, user);
    for (int32_t step = args->draft_steps; step > 0 && query < sequence_queries(args, sequence); step--) {
        const int32_t slot = args->kv_len - step * args->q_len + query;
        visit_unhidden(rows, (clattn_span){slot, slot + 1}, visit, user);
    }
    return true;
}

static void mark_seen(void *seen, clattn_span slots) {
    memset((bool *)seen + slots.begin, true, (size_t)(slots.end - slots.begin) * sizeof(bool));
}

bool visible_slots(const problem *work, int32_t sequence, bool *seen, clattn_error *error) {
    const clattn_args *args = &work->args;
    const int32_t distinct_heads = args->mask.host || args->bias.host ? work->layer.heads : 1;
    memset(seen, false, (size_t)args->kv_len * sizeof *seen);
    for (int32_t head = 0; head < distinct_heads; head++)
        for (int32_t query = 0; query < sequence_queries(args, sequence); query++)
            if (!visit_visible_keys(work, sequence, head, query, mark_seen, seen, error))
                return false;
    return true;
}

bool visible_flops(const problem *work, double *flops, clattn_error *error) {
    uint64_t pairs;
    if (!ok(clattn_count_pairs(&work->args, &pairs, error)))
        return false;
    /* Forward, Q K and P V. Backward, Q K again, dQ and dK over the head size, and dP and dV over V's. */
    const int32_t dim = work->layer.head_dim, value_dim = work->layer.value_dim;
    const int32_t multiply_adds =
        dim + value_dim + (problem_has(work, TENSOR_DOUT) ? 3 * dim + 2 * value_dim : 0);
    *flops = 2 * (double)pairs * work->layer.heads * multiply_adds;
    return true;
}

bool visible_key_bytes(const problem *work, double *bytes, scope *owner, clattn_error *error) {
    const clattn_plan_options *layer = &work->layer;
    bool *seen = scope_alloc(owner, (size_t)work->args.kv_len, sizeof *seen, error);
    if (!seen)
        return false;
    uint64_t slots = 0;
    for (int32_t sequence = 0; sequence < work->args.batch; sequence++) {
        if (!visible_slots(work, sequence, seen, error))
            return false;
        for (int32_t slot = 0; slot < work->args.kv_len; slot++)
            slots += seen[slot];
    }
    const size_t row_bytes = clattn_type_bytes(layer->k_type, (size_t)layer->head_dim) +
                             clattn_type_bytes(layer->v_type, (size_t)layer->value_dim);
    *bytes = (double)slots * layer->kv_heads * (double)row_bytes;
    return true;
}

bool evaluate_mask_fn(clattn_plan *plan, problem *work, scope *owner, clattn_error *error) {
    const clattn_args before = work->args;
    uint8_t *visible = problem_allocate(work, TENSOR_MASK, CLATTN_BHSD, owner, error);
    work->layer.mask_fn = NULL;
    return visible ? ok(clattn_visible_pairs(plan, &before, visible, error)) : blame(error, "--mask-fn");
}
