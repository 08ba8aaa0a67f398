#include "problem/inputs.h"

#include <float.h>

const flag input_flag_table[] = {
    {"--q", "FILE", "queries, [batch, heads, queries, head size]", TEXT_AT(input_flags, q), .required = true},
    {"--k", "FILE", "keys, [batch, key heads, keys, head size]", TEXT_AT(input_flags, k), .required = true},
    {"--v", "FILE", "values, [batch, key heads, keys, value size]", TEXT_AT(input_flags, v),
     .required = true},
    {"--layout", LAYOUT_CHOICES, "heads before tokens (default) or after, in these and in the results",
     CHOICE_AT(input_flags, layout, CLATTN_BHSD)},
    {"--dtype", TYPE_CHOICES, "storage on the device; default the query file's type",
     CHOICE_AT(input_flags, dtype, CLATTN_F32)},
    {"--kv-dtype", KV_TYPE_CHOICES, "the same for K and V; default --dtype, else the key file's",
     CHOICE_AT(input_flags, kv_dtype, CLATTN_F32)},
    {"--k-scale", "X", "with f8_e4m3: K is divided by this to be stored; default 1",
     REAL_AT(input_flags, k_scale)},
    {"--v-scale", "X", "the same for V", REAL_AT(input_flags, v_scale)},
    {"--compute-dtype", COMPUTE_TYPE_CHOICES, COMPUTE_TYPE_HELP,
     CHOICE_AT(input_flags, compute_dtype, CLATTN_F32)},
    {0},
};

const flag storage_flag_table[] = {
    {"--cu-q", "LIST", "--q and --out are [tokens, heads, size]: each sequence's start, then the end",
     LIST_AT(input_flags, cu_q, 0, CLATTN_MAX_LENGTH)},
    {"--cu-kv", "LIST", "the same for --k and --v", LIST_AT(input_flags, cu_kv, 0, CLATTN_MAX_LENGTH)},
    {"--page-table", "FILE", "int32 [batch, pages]; --k and --v have pages on their batch axis",
     TEXT_AT(input_flags, page_table)},
    {"--ring", NULL, "--k and --v are rings, and --kv-lens counts every key ever written",
     SWITCH_AT(input_flags, ring)},
    {0},
};

const flag dout_flag_table[] = {
    {"--dout", "FILE", "the gradient of --out, in its shape; adds the backward pass",
     TEXT_AT(input_flags, dout)},
    {0},
};

typedef struct input {
    npy_array file;
    clattn_layout layout;
    int32_t batch, heads, tokens, dim;
} input;

typedef struct input_form {
    clattn_layout layout;
    bool packed;
} input_form;

static input interpret(const npy_array *file, const input_form *form) {
    const npy_shape *shape = &file->shape;
    const clattn_layout layout = form->packed ? CLATTN_BSHD : form->layout;
    const bool heads_last = layout == CLATTN_BSHD && shape->rank > 2;
    return (input){.file = *file,
                   .layout = layout,
                   .batch = npy_extent_from_end(shape, 3),
                   .heads = npy_extent_from_end(shape, heads_last ? 1 : 2),
                   .tokens = npy_extent_from_end(shape, heads_last ? 2 : 1),
                   .dim = npy_extent_from_end(shape, 0)};
}

static bool check_shape(const npy_array *file, const void *user, clattn_error *error) {
    const input_form *form = user;
    const input tensor = interpret(file, form);
    const formatted shape = npy_format_shape(&file->shape);
    if (file->shape.rank < 2)
        return refuse(error, "its shape is %s, and at least [tokens, dim] is needed", shape.text);
    if (form->packed && file->shape.rank > 3)
        return refuse(error, "its shape is %s, and a packed tensor is [tokens, heads, dim]", shape.text);
    if (tensor.heads == 0)
        return refuse(error, "its shape %s has no heads", shape.text);
    if (tensor.dim == 0 || tensor.dim > CLATTN_MAX_HEAD_DIM)
        return refuse(error, "its head dimension is %d, not 1 to %d", tensor.dim, CLATTN_MAX_HEAD_DIM);
    return true;
}

static bool read_input(const char *name, const char *path, clattn_layout layout, bool packed, input *tensor,
                       scope *owner, clattn_error *error) {
    const input_form form = {layout, packed};
    npy_array file;
    if (!npy_read_if(check_shape, &form, name, path, &file, owner, error))
        return false;
    *tensor = interpret(&file, &form);
    return true;
}

static bool mismatch(const input *a, const input *b, const char *why, clattn_error *error) {
    return refuse(error, "%s has shape %s and %s has %s: %s", a->file.flag,
                  npy_format_shape(&a->file.shape).text, b->file.flag, npy_format_shape(&b->file.shape).text,
                  why);
}

static bool check_agreement(const input *q, const input *k, const input *v, clattn_error *error) {
    if (q->dim != k->dim)
        return mismatch(q, k, "their head dimensions differ", error);
    if (q->heads % k->heads != 0)
        return mismatch(q, k, "the query heads are no multiple of the key heads; is --layout right?", error);
    if (k->batch != v->batch || k->heads != v->heads || k->tokens != v->tokens)
        return mismatch(k, v, "only their last axes may differ", error);
    return true;
}

static void store_queries(const input_flags *flags, const input *q, clattn_args *args) {
    args->batch = q->batch;
    args->q_len = q->tokens;
    if (flags->cu_q.count) {
        args->batch = (int32_t)flags->cu_q.count - 1;
        args->cu_q.host = flags->cu_q.values;
        args->q_tokens = q->tokens;
    }
}

static bool store_packed_keys(int_list offsets, const input *k, clattn_args *args, clattn_error *error) {
    if (offsets.count != (size_t)args->batch + 1)
        return refuse(error,
                      "--cu-kv: %zu offsets for a batch of %d; give each sequence's start, then the end",
                      offsets.count, args->batch);
    args->cu_kv.host = offsets.values;
    args->kv_tokens = k->tokens;
    return true;
}

static bool store_paged_keys(const char *path, const input *k, problem *work, scope *owner,
                             clattn_error *error) {
    clattn_args *args = &work->args;
    npy_array table;
    if (!npy_read("--page-table", path, &table, owner, error))
        return false;
    args->page_table_width = npy_extent_from_end(&table.shape, 0);
    if (table.shape.rank > 2 || npy_extent_from_end(&table.shape, 1) != args->batch ||
        !args->page_table_width)
        return npy_refuse(&table, error,
                          "its shape is %s, and a row of pages for each of %d sequences is needed",
                          npy_format_shape(&table.shape).text, args->batch);
    work->layer.features |= CLATTN_WITH_PAGES;
    args->page_count = k->batch;
    args->page_size = k->tokens;
    const int64_t capacity = (int64_t)args->page_table_width * args->page_size;
    args->kv_len = capacity < CLATTN_MAX_LENGTH ? (int32_t)capacity : CLATTN_MAX_LENGTH;
    return npy_convert_integers(&table, &args->page_table.host, owner, error);
}

static bool store_keys(const input_flags *flags, const input *q, const input *k, problem *work, scope *owner,
                       clattn_error *error) {
    work->args.kv_len = k->tokens;
    if ((flags->page_table && k->batch == 0) || ((flags->page_table || flags->ring) && k->tokens == 0))
        return npy_refuse(&k->file, error, "its shape %s leaves the %s no slots",
                          npy_format_shape(&k->file.shape).text, flags->ring ? "ring" : "pool");
    if (flags->cu_kv.count)
        return store_packed_keys(flags->cu_kv, k, &work->args, error);
    if (flags->page_table)
        return store_paged_keys(flags->page_table, k, work, owner, error);
    if (flags->ring) {
        work->layer.features |= CLATTN_WITH_RING;
        work->args.ring_slots = k->tokens;
    }
    if (k->batch == work->args.batch)
        return true;
    if (flags->cu_q.count)
        return refuse(error, "--cu-q has %d sequences and --k has %d; packed keys need --cu-kv",
                      work->args.batch, k->batch);
    return mismatch(q, k, "their batch sizes differ", error);
}

static int32_t storage_type(const input *tensor) {
    return (int32_t)(npy_holds_floats(&tensor->file) ? npy_types[tensor->file.type].storage : CLATTN_F32);
}

static bool read_dout(const char *path, const input *q, problem *work, scope *owner, clattn_error *error) {
    input dout;
    if (!problem_add_backward(work, "--dout", error) ||
        !read_input("--dout", path, q->layout, work->args.cu_q.host != NULL, &dout, owner, error))
        return false;
    if (dout.batch != q->batch || dout.heads != q->heads || dout.tokens != q->tokens ||
        dout.dim != work->layer.value_dim) {
        npy_shape out = q->file.shape;
        out.extents[out.rank - 1] = work->layer.value_dim;
        return npy_refuse(&dout.file, error, "its shape is %s, and the output's is %s",
                          npy_format_shape(&dout.file.shape).text, npy_format_shape(&out).text);
    }
    work->gradients.dout.layout = dout.layout;
    return npy_convert(&dout.file, work->layer.type, &work->gradients.dout.host, owner, error);
}

static bool store_scaled(const char *name, optional_real asked, const input *tensor, clattn_type type,
                         float *scale, clattn_tensor *stored, scope *owner, clattn_error *error) {
    if (asked.given && type != CLATTN_F8_E4M3)
        return refuse(error, "%s needs --kv-dtype f8_e4m3, and the type is %s", name, clattn_type_name(type));
    if (asked.given && !(asked.value >= FLT_MIN))
        return refuse(error, "%s must be positive", name);
    *scale = asked.given ? asked.value : 1;
    return npy_convert_scaled(&tensor->file, type, *scale, &stored->host, owner, error);
}

bool inputs_read(const input_flags *flags, problem *work, input_shapes *shapes, scope *owner,
                 clattn_error *error) {
    const clattn_layout layout = (clattn_layout)flags->layout.value;
    const bool packed_keys = flags->cu_kv.count > 0;
    if (packed_keys + (flags->page_table != NULL) + flags->ring > 1)
        return refuse(error, "--cu-kv, --page-table and --ring each say where the keys lie: give only one");
    input q, k, v;
    if (!read_input("--q", flags->q, layout, flags->cu_q.count > 0, &q, owner, error) ||
        !read_input("--k", flags->k, layout, packed_keys, &k, owner, error) ||
        !read_input("--v", flags->v, layout, packed_keys, &v, owner, error) ||
        !check_agreement(&q, &k, &v, error))
        return false;
    *shapes = (input_shapes){.q = q.file.shape, .k = k.file.shape, .v = v.file.shape};

    *work = problem_empty();
    clattn_plan_options *layer = &work->layer;
    layer->heads = q.heads;
    layer->kv_heads = k.heads;
    layer->head_dim = q.dim;
    layer->value_dim = v.dim;
    layer->type = (clattn_type)int_or(flags->dtype, storage_type(&q));
    layer->k_type = layer->v_type =
        (clattn_type)int_or(flags->kv_dtype, int_or(flags->dtype, storage_type(&k)));
    layer->compute_type = (clattn_type)int_or(flags->compute_dtype, CLATTN_TYPE_DEFAULT);

    clattn_args *args = &work->args;
    args->q.layout = q.layout;
    args->k.layout = args->v.layout = k.layout;
    store_queries(flags, &q, args);
    return store_keys(flags, &q, &k, work, owner, error) && problem_check_blocks(work, error) &&
           (!flags->dout || read_dout(flags->dout, &q, work, owner, error)) &&
           npy_convert(&q.file, layer->type, &args->q.host, owner, error) &&
           store_scaled("--k-scale", flags->k_scale, &k, layer->k_type, &args->k_scale, &args->k, owner,
                        error) &&
           store_scaled("--v-scale", flags->v_scale, &v, layer->v_type, &args->v_scale, &args->v, owner,
                        error);
}
