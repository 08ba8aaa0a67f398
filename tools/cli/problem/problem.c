#include "problem/problem.h"

#include <math.h>

tensor_shape problem_shape(const problem *work, tensor_id id) {
    const clattn_plan_options *layer = &work->layer;
    const int32_t queries = work->args.q_len, keys = work->args.kv_len;
#define FIELD(name) #name, offsetof(clattn_args, name)
    const tensor_shape shapes[TENSOR_COUNT] = {
        [TENSOR_Q] = {FIELD(q), layer->type, layer->heads, queries, layer->head_dim},
        [TENSOR_K] = {FIELD(k), layer->k_type, layer->kv_heads, keys, layer->head_dim},
        [TENSOR_V] = {FIELD(v), layer->v_type, layer->kv_heads, keys, layer->value_dim},
        [TENSOR_OUT] = {FIELD(out), layer->type, layer->heads, queries, layer->value_dim},
        [TENSOR_LSE] = {FIELD(lse), CLATTN_F32, layer->heads, queries, 1},
        [TENSOR_MASK] = {FIELD(mask), CLATTN_TYPE_DEFAULT, layer->heads, queries, keys},
        [TENSOR_BIAS] = {FIELD(bias), layer->bias_type, layer->heads, queries, keys},
    };
#undef FIELD
    return shapes[id];
}

clattn_tensor *problem_tensor(problem *work, tensor_id id) {
    return (clattn_tensor *)((char *)&work->args + problem_shape(work, id).offset);
}

static const clattn_tensor *tensor_of(const problem *work, const tensor_shape *shape) {
    return (const clattn_tensor *)((const char *)&work->args + shape->offset);
}

static size_t row_bytes(const tensor_shape *shape) {
    return shape->type ? clattn_type_bytes(shape->type, (size_t)shape->columns) : (size_t)shape->columns;
}

double problem_tensor_bytes(const problem *work, tensor_id id) {
    const tensor_shape shape = problem_shape(work, id);
    const clattn_tensor *tensor = tensor_of(work, &shape);
    const double dense = (double)work->args.batch * shape.heads * shape.rows * (double)row_bytes(&shape);
    if (tensor->layout != CLATTN_STRIDED || dense == 0)
        return dense;
    return (work->args.batch - 1) * (double)tensor->batch_stride +
           (shape.heads - 1) * (double)tensor->head_stride + (shape.rows - 1) * (double)tensor->row_stride +
           (double)row_bytes(&shape);
}

void *problem_row(const problem *work, tensor_id id, int32_t sequence, int32_t head, int32_t row) {
    const tensor_shape shape = problem_shape(work, id);
    const clattn_tensor *tensor = tensor_of(work, &shape);
    char *first = (char *)tensor->host;
    switch (tensor->layout) {
    case CLATTN_BHSD:
        return first + (((size_t)sequence * shape.heads + head) * shape.rows + row) * row_bytes(&shape);
    case CLATTN_BSHD:
        return first + (((size_t)sequence * shape.rows + row) * shape.heads + head) * row_bytes(&shape);
    default:
        return first + sequence * tensor->batch_stride + head * tensor->head_stride +
               row * tensor->row_stride;
    }
}

void *problem_allocate(problem *work, tensor_id id, clattn_layout layout, scope *owner, clattn_error *error) {
    clattn_tensor *tensor = problem_tensor(work, id);
    *tensor = (clattn_tensor){.layout = layout};
    const double bytes = fmin(problem_tensor_bytes(work, id), (double)(SIZE_MAX / 2));
    void *memory = scope_alloc_pages(owner, (size_t)bytes, error);
    tensor->host = memory;
    return memory;
}

bool problem_flops(const problem *work, double *flops, clattn_error *error) {
    uint64_t pairs;
    if (!ok(clattn_count_pairs(&work->args, &pairs, error)))
        return false;
    *flops = (double)pairs * work->layer.heads * 2 * (work->layer.head_dim + work->layer.value_dim);
    return true;
}

bool problem_visit_keys(const problem *work, int32_t sequence, int32_t head, int32_t query,
                        void (*visit)(void *user, clattn_span slots), void *user, clattn_error *error) {
    clattn_span spans[2];
    if (!ok(clattn_visible_keys(&work->args, sequence, query, spans, error)))
        return false;
    const char *mask = work->args.mask.host ? problem_row(work, TENSOR_MASK, sequence, head, query) : NULL;
    const float *bias = work->args.bias.host ? problem_row(work, TENSOR_BIAS, sequence, head, query) : NULL;
    for (size_t i = 0; i < COUNT_OF(spans); i++) {
        int32_t begin = spans[i].begin;
        for (int32_t slot = begin; (mask || bias) && slot < spans[i].end; slot++)
            if ((mask && !mask[slot]) || (bias && bias[slot] == -INFINITY)) {
                if (begin < slot)
                    visit(user, (clattn_span){begin, slot});
                begin = slot + 1;
            }
        if (begin < spans[i].end)
            visit(user, (clattn_span){begin, spans[i].end});
    }
    return true;
}
