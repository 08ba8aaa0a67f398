#include "problem/inputs.h"

#include "problem/workload.h"

const flag input_flag_table[] = {
    {"--q", "FILE", "queries, [batch, heads, queries, head size]", TEXT_AT(input_flags, q), .required = true},
    {"--k", "FILE", "keys, [batch, key heads, keys, head size]", TEXT_AT(input_flags, k), .required = true},
    {"--v", "FILE", "values, [batch, key heads, keys, value size]", TEXT_AT(input_flags, v),
     .required = true},
    {"--layout", LAYOUT_CHOICES, "heads before tokens (default) or after, in these and in --out",
     CHOICE_AT(input_flags, layout, CLATTN_BHSD)},
    {"--dtype", TYPE_CHOICES, "storage on the device; default the query file's type",
     CHOICE_AT(input_flags, dtype, CLATTN_F32)},
    {"--kv-dtype", TYPE_CHOICES, "the same for K and V; default --dtype, else the key file's",
     CHOICE_AT(input_flags, kv_dtype, CLATTN_F32)},
    {0},
};

typedef struct input {
    npy_array file;
    int32_t batch, heads, tokens, dim;
} input;

static bool read_input(const char *name, const char *path, clattn_layout layout, input *tensor, scope *owner,
                       clattn_error *error) {
    if (!npy_read(name, path, &tensor->file, owner, error))
        return false;
    const npy_shape *shape = &tensor->file.shape;
    if (shape->rank < 2)
        return npy_refuse(&tensor->file, error, "its shape is %s, and at least [tokens, dim] is needed",
                          npy_format_shape(shape).text);
    const bool heads_last = layout == CLATTN_BSHD && shape->rank > 2;
    tensor->batch = npy_extent_from_end(shape, 3);
    tensor->heads = npy_extent_from_end(shape, heads_last ? 1 : 2);
    tensor->tokens = npy_extent_from_end(shape, heads_last ? 2 : 1);
    tensor->dim = npy_extent_from_end(shape, 0);
    if (tensor->heads == 0)
        return npy_refuse(&tensor->file, error, "its shape %s has no heads", npy_format_shape(shape).text);
    if (tensor->dim == 0 || tensor->dim > CLATTN_MAX_HEAD_DIM)
        return npy_refuse(&tensor->file, error, "its head dimension is %d, not 1 to %d", tensor->dim,
                          CLATTN_MAX_HEAD_DIM);
    return true;
}

static bool mismatch(const input *a, const input *b, const char *why, clattn_error *error) {
    return refuse(error, "%s has shape %s and %s has %s: %s", a->file.flag,
                  npy_format_shape(&a->file.shape).text, b->file.flag, npy_format_shape(&b->file.shape).text,
                  why);
}

static bool check_agreement(const input *q, const input *k, const input *v, clattn_error *error) {
    if (q->batch != k->batch)
        return mismatch(q, k, "their batch sizes differ", error);
    if (q->dim != k->dim)
        return mismatch(q, k, "their head dimensions differ", error);
    if (q->heads % k->heads != 0)
        return mismatch(q, k, "the query heads are no multiple of the key heads; is --layout right?", error);
    if (k->batch != v->batch || k->heads != v->heads || k->tokens != v->tokens)
        return mismatch(k, v, "only their last axes may differ", error);
    return true;
}

static int32_t storage_type(const input *tensor) {
    return tensor->file.type == NPY_F16 ? CLATTN_F16 : CLATTN_F32;
}

static result_shapes shape_results(const input *q, const input *v) {
    const int rank = q->file.shape.rank;
    result_shapes shapes = {.out = q->file.shape, .lse.rank = rank - 1};
    shapes.out.extents[rank - 1] = v->dim;
    const int32_t lse[] = {q->batch, q->heads, q->tokens};
    for (int axis = 0; axis < shapes.lse.rank; axis++)
        shapes.lse.extents[axis] = lse[NPY_MAX_RANK - rank + axis];
    return shapes;
}

bool inputs_read(const input_flags *flags, problem *work, result_shapes *shapes, scope *owner,
                 clattn_error *error) {
    const clattn_layout layout = (clattn_layout)flags->layout.value;
    input q, k, v;
    if (!read_input("--q", flags->q, layout, &q, owner, error) ||
        !read_input("--k", flags->k, layout, &k, owner, error) ||
        !read_input("--v", flags->v, layout, &v, owner, error) || !check_agreement(&q, &k, &v, error))
        return false;
    *shapes = shape_results(&q, &v);

    *work = problem_empty();
    clattn_plan_options *layer = &work->layer;
    layer->heads = q.heads;
    layer->kv_heads = k.heads;
    layer->head_dim = q.dim;
    layer->value_dim = v.dim;
    layer->type = (clattn_type)int_or(flags->dtype, storage_type(&q));
    layer->k_type = layer->v_type =
        (clattn_type)int_or(flags->kv_dtype, int_or(flags->dtype, storage_type(&k)));

    clattn_args *args = &work->args;
    args->batch = q.batch;
    args->q_len = q.tokens;
    args->kv_len = k.tokens;
    args->q.layout = args->k.layout = args->v.layout = layout;
    return npy_convert(&q.file, layer->type, &args->q.host, owner, error) &&
           npy_convert(&k.file, layer->k_type, &args->k.host, owner, error) &&
           npy_convert(&v.file, layer->v_type, &args->v.host, owner, error);
}
