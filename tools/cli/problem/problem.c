#include "problem/problem.h"

const tensor_id result_tensors[RESULT_COUNT] = {TENSOR_OUT, TENSOR_LSE, TENSOR_WEIGHTS, TENSOR_DQ,
                                                TENSOR_DK,  TENSOR_DV,  TENSOR_DBIAS};

typedef struct extents {
    int32_t batch, rows;
} extents;

static extents key_extents(const clattn_args *args) {
    if (args->page_size)
        return (extents){args->page_count, args->page_size};
    if (args->cu_kv.host)
        return (extents){1, args->kv_tokens};
    return (extents){args->batch, args->ring_slots ? args->ring_slots : args->kv_len};
}

tensor_shape problem_shape(const problem *work, tensor_id id) {
    const clattn_plan_options *layer = &work->layer;
    const clattn_args *args = &work->args;
    const extents padded = {args->batch, args->q_len}, kv = key_extents(args);
    const extents q = args->cu_q.host ? (extents){1, args->q_tokens} : padded;
#define ARG(name) #name, offsetof(problem, args.name)
#define GRADIENT(name) #name, offsetof(problem, gradients.name)
#define AS_Q layer->type, q.batch, layer->heads, q.rows, layer->head_dim
#define AS_K layer->k_type, kv.batch, layer->kv_heads, kv.rows, layer->head_dim
#define AS_V layer->v_type, kv.batch, layer->kv_heads, kv.rows, layer->value_dim
#define AS_OUT layer->type, q.batch, layer->heads, q.rows, layer->value_dim
#define PER_PAIR(type) type, padded.batch, layer->heads, padded.rows, args->kv_len
    const tensor_shape shapes[TENSOR_COUNT] = {
        [TENSOR_Q] = {ARG(q), AS_Q},
        [TENSOR_K] = {ARG(k), AS_K},
        [TENSOR_V] = {ARG(v), AS_V},
        [TENSOR_OUT] = {ARG(out), AS_OUT},
        [TENSOR_LSE] = {ARG(lse), CLATTN_F32, q.batch, layer->heads, q.rows, 1},
        [TENSOR_MASK] = {ARG(mask), PER_PAIR(CLATTN_TYPE_DEFAULT)},
        [TENSOR_BIAS] = {ARG(bias), PER_PAIR(layer->bias_type)},
        [TENSOR_WEIGHTS] = {ARG(weights), PER_PAIR(layer->type)},
        [TENSOR_DOUT] = {GRADIENT(dout), AS_OUT},
        [TENSOR_DQ] = {GRADIENT(dq), AS_Q},
        [TENSOR_DK] = {GRADIENT(dk), AS_K},
        [TENSOR_DV] = {GRADIENT(dv), AS_V},
        [TENSOR_DBIAS] = {GRADIENT(dbias), PER_PAIR(layer->bias_type)},
    };
    return shapes[id];
}

bool problem_has(const problem *work, tensor_id id) {
    static const uint32_t needed_by[TENSOR_COUNT] = {
        [TENSOR_LSE] = CLATTN_WITH_BACKWARD | CLATTN_WITH_WEIGHTS | CLATTN_WITH_DRAFTS,
        [TENSOR_MASK] = CLATTN_WITH_MASK,
        [TENSOR_BIAS] = CLATTN_WITH_BIAS,
        [TENSOR_WEIGHTS] = CLATTN_WITH_WEIGHTS,
        [TENSOR_DOUT] = CLATTN_WITH_BACKWARD,
        [TENSOR_DQ] = CLATTN_WITH_BACKWARD,
        [TENSOR_DK] = CLATTN_WITH_BACKWARD,
        [TENSOR_DV] = CLATTN_WITH_BACKWARD,
        [TENSOR_DBIAS] = CLATTN_WITH_DBIAS,
    };
    return needed_by[id] == 0 || (work->layer.features & needed_by[id]) != 0;
}

clattn_layout problem_result_layout(const problem *work, tensor_id id) {
    if (id == TENSOR_DBIAS)
        return work->args.bias.layout;
    if (id == TENSOR_LSE || id == TENSOR_WEIGHTS)
        return CLATTN_BHSD;
    return id == TENSOR_DK || id == TENSOR_DV ? work->args.k.layout : work->args.q.layout;
}

clattn_tensor *problem_tensor(problem *work, tensor_id id) {
    return (clattn_tensor *)((char *)work + problem_shape(work, id).offset);
}

static const clattn_tensor *tensor_of(const problem *work, const tensor_shape *shape) {
    return (const clattn_tensor *)((const char *)work + shape->offset);
}

static size_t row_bytes(const tensor_shape *shape) {
    return shape->type ? clattn_type_bytes(shape->type, (size_t)shape->columns) : (size_t)shape->columns;
}

double problem_tensor_bytes(const problem *work, tensor_id id) {
    const tensor_shape shape = problem_shape(work, id);
    const clattn_tensor *tensor = tensor_of(work, &shape);
    const double dense = (double)shape.batch * shape.heads * shape.rows * (double)row_bytes(&shape);
    if (tensor->layout != CLATTN_STRIDED || dense == 0)
        return dense;
    return (shape.batch - 1) * (double)tensor->batch_stride +
           (shape.heads - 1) * (double)tensor->head_stride + (shape.rows - 1) * (double)tensor->row_stride +
           (double)row_bytes(&shape);
}

void *problem_row(const problem *work, tensor_id id, int32_t item, int32_t head, int32_t row) {
    const tensor_shape shape = problem_shape(work, id);
    const clattn_tensor *tensor = tensor_of(work, &shape);
    char *first = (char *)tensor->host;
    switch (tensor->layout) {
    case CLATTN_BHSD:
        return first + (((size_t)item * shape.heads + head) * shape.rows + row) * row_bytes(&shape);
    case CLATTN_BSHD:
        return first + (((size_t)item * shape.rows + row) * shape.heads + head) * row_bytes(&shape);
    default:
        return first + item * tensor->batch_stride + head * tensor->head_stride + row * tensor->row_stride;
    }
}

void *problem_allocate(problem *work, tensor_id id, clattn_layout layout, scope *owner, clattn_error *error) {
    clattn_tensor *tensor = problem_tensor(work, id);
    *tensor = id == TENSOR_DBIAS ? work->args.bias : (clattn_tensor){.layout = layout};
    const double bytes = problem_tensor_bytes(work, id);
    void *memory = check_host_room(bytes, error) ? scope_alloc_pages(owner, (size_t)bytes, error) : NULL;
    if (!memory)
        error_prefix(error, "the tensor %s", problem_shape(work, id).name);
    tensor->host = memory;
    return memory;
}

bool problem_check_blocks(const problem *work, clattn_error *error) {
    const clattn_plan_options *layer = &work->layer;
    const int32_t block = BLOCK_ELEMENTS(layer->k_type);
    if (layer->head_dim % block != 0 || layer->value_dim % block != 0)
        return refuse(error,
                      "--kv-dtype %s needs head sizes that are multiples of %d, and K and V have %d and %d",
                      clattn_type_name(layer->k_type), block, layer->head_dim, layer->value_dim);
    return true;
}

bool problem_add_backward(problem *work, const char *flag, clattn_error *error) {
    if (work->layer.features & (CLATTN_WITH_PAGES | CLATTN_WITH_RING))
        return refuse(error, "%s: there are no gradients for %s; use padded or packed keys", flag,
                      work->layer.features & CLATTN_WITH_PAGES ? "paged keys" : "keys in a ring");
    if (IS_QUANTISED(work->layer.k_type))
        return refuse(error, "%s: there are no gradients for quantised keys, and --kv-dtype is %s", flag,
                      clattn_type_name(work->layer.k_type));
    work->layer.features |= CLATTN_WITH_BACKWARD;
    return true;
}
