#include "problem/results.h"

#include "support/console.h"
#include "support/outputs.h"

#include <math.h>
#include <string.h>

const flag result_flag_table[] = {
    {"--out", "FILE", "the result, shaped as the queries; bf16 is written as float32",
     TEXT_AT(result_flags, out), .required = true},
    {"--lse", "FILE", "the log of each softmax's denominator, [batch, heads, queries]",
     TEXT_AT(result_flags, lse)},
    {"--weights", "FILE", "what V was multiplied by, [batch, heads, queries, keys]",
     TEXT_AT(result_flags, weights)},
    {0},
};

const flag gradient_flag_table[] = {
    {"--dq", "FILE", "the gradient of --q, in its shape", TEXT_AT(result_flags, dq)},
    {"--dk", "FILE", "the same for --k", TEXT_AT(result_flags, dk)},
    {"--dv", "FILE", "the same for --v", TEXT_AT(result_flags, dv)},
    {"--dbias", "FILE", "the same for --bias", TEXT_AT(result_flags, dbias)},
    {"--dsinks", "FILE", "the same for --sinks", TEXT_AT(result_flags, dsinks)},
    {0},
};

/* The flags come in the order of result_tensors, and then --dsinks. */
enum { DSINKS_FILE = RESULT_COUNT, FILE_COUNT };

typedef struct result_files {
    output files[FILE_COUNT];
    npy_array arrays[FILE_COUNT];
} result_files;

static const char *path_of(const result_flags *flags, const flag *row) {
    return *(const char *const *)((const char *)flags + row->offset);
}

static void list_files(const result_flags *flags, result_files *list) {
    const flag *const tables[] = {result_flag_table, gradient_flag_table};
    size_t count = 0;
    for (size_t table = 0; table < COUNT_OF(tables); table++)
        for (const flag *row = tables[table]; row->name && count < FILE_COUNT; row++, count++)
            list->files[count] = (output){row->name, path_of(flags, row), npy_write, &list->arrays[count]};
}

/* The first that is asked for, or NULL. */
static const char *gradient_flag(const result_flags *flags) {
    const flag *row = gradient_flag_table;
    while (row->name && !path_of(flags, row))
        row++;
    return row->name;
}

bool results_want_gradients(const result_flags *flags) {
    return gradient_flag(flags) != NULL;
}

bool results_check_paths(const result_flags *flags, clattn_error *error) {
    result_files list = {0};
    list_files(flags, &list);
    for (size_t i = 0; i < FILE_COUNT; i++)
        if (!output_check_name(&list.files[i], NPY_FORMAT, error))
            return false;
    return outputs_check(list.files, FILE_COUNT, error);
}

bool results_request(const result_flags *flags, problem *work, clattn_error *error) {
    if (results_want_gradients(flags) && !problem_has(work, TENSOR_DOUT))
        return refuse(error, "%s needs --dout, the gradient of the output", gradient_flag(flags));
    if (flags->dsinks && !work->args.sinks.host)
        return refuse(error, "--dsinks needs --sinks");
    if (flags->dbias && !problem_has(work, TENSOR_BIAS))
        return refuse(error, "--dbias needs --bias");
    if (flags->dbias)
        work->layer.features |= CLATTN_WITH_DBIAS;
    if (flags->weights)
        work->layer.features |= CLATTN_WITH_WEIGHTS;
    return true;
}

static void fill_zeros(const problem *work, tensor_id id) {
    if (problem_has(work, id))
        memset(problem_row(work, id, 0, 0, 0), 0, (size_t)problem_tensor_bytes(work, id));
}

static int32_t count_strays(const problem *work, clattn_array packing, int32_t tokens) {
    const int32_t *offsets = packing.host;
    return offsets ? tokens - (offsets[work->args.batch] - offsets[0]) : 0;
}

/* The library leaves alone the packed tokens that no sequence holds. They become queries that see nothing,
 * and keys that nothing sees. */
static void clear_stray_tokens(const problem *work) {
    const clattn_args *args = &work->args;
    if (count_strays(work, args->cu_kv, args->kv_tokens) > 0 || (args->cu_kv.host && args->kv_lens.host)) {
        fill_zeros(work, TENSOR_DK);
        fill_zeros(work, TENSOR_DV);
    }
    const int32_t strays = count_strays(work, args->cu_q, args->q_tokens);
    if (strays <= 0 && !(args->cu_q.host && args->q_lens.host))
        return;
    if (strays > 0)
        console_log(CLATTN_LOG_WARNING, "--cu-q leaves out %d of the %d tokens of --q; their output is 0",
                    strays, args->q_tokens);
    fill_zeros(work, TENSOR_OUT);
    fill_zeros(work, TENSOR_DQ);
    float *lse = (float *)args->lse.host;
    for (size_t i = 0; lse && i < (size_t)work->layer.heads * (size_t)args->q_tokens; i++)
        lse[i] = -INFINITY;
}

bool results_allocate(const result_flags *flags, problem *work, scope *owner, clattn_error *error) {
    for (size_t i = 0; i < RESULT_COUNT; i++) {
        const tensor_id id = result_tensors[i];
        if ((problem_has(work, id) || (id == TENSOR_LSE && flags->lse)) &&
            !problem_allocate(work, id, problem_result_layout(work, id), owner, error))
            return false;
    }
    clear_stray_tokens(work);
    if (flags->dbias && (!work->args.batch || !work->args.q_len || !work->args.kv_len))
        return refuse(error, "--dbias: the problem has no pairs of a query and a key");
    if (flags->dsinks)
        work->gradients.dsinks.host = scope_alloc(owner, (size_t)work->layer.heads, sizeof(float), error);
    return !flags->dsinks || work->gradients.dsinks.host;
}

/* The last `rank` of the first `axes` of a tensor's four extents. */
static npy_shape inner_axes(const tensor_shape *tensor, int axes, int rank) {
    const int32_t extents[] = {tensor->batch, tensor->heads, tensor->rows, tensor->columns};
    npy_shape shape = {.rank = rank};
    for (int axis = 0; axis < rank; axis++)
        shape.extents[axis] = extents[axes - rank + axis];
    return shape;
}

/* A result lacks the leading axes that the queries lack. */
static npy_shape file_shape(const problem *work, tensor_id id, const input_shapes *inputs) {
    const tensor_shape tensor = problem_shape(work, id);
    npy_shape shape = inputs->q;
    switch (id) {
    case TENSOR_LSE:
        return inner_axes(&tensor, 3, shape.rank - 1);
    case TENSOR_WEIGHTS:
        return inner_axes(&tensor, 4, work->args.cu_q.host ? 4 : shape.rank);
    case TENSOR_DK:
        return inputs->k;
    case TENSOR_DV:
        return inputs->v;
    case TENSOR_DBIAS:
        return inputs->bias;
    default:
        shape.extents[shape.rank - 1] = tensor.columns;
        return shape;
    }
}

/* NumPy has no bf16, so that is widened. */
static bool as_array(const problem *work, tensor_id id, npy_shape shape, npy_array *array, scope *owner,
                     clattn_error *error) {
    const clattn_type type = problem_shape(work, id).type;
    void *elements = problem_row(work, id, 0, 0, 0);
    *array = (npy_array){.type = type == CLATTN_F16 ? NPY_F16 : NPY_F32, .shape = shape, .data = elements};
    if (type != CLATTN_BF16)
        return true;
    array->data = scope_alloc(owner, npy_count(&shape), sizeof(float), error);
    return array->data && ok(clattn_to_floats(type, elements, npy_count(&shape), array->data, error));
}

/* A bias with one column was repeated for each key, so its gradient is each row's sum. */
static void add_up_columns(const problem *work, const npy_shape *shape) {
    float *dbias = (float *)work->gradients.dbias.host;
    const size_t keys = (size_t)work->args.kv_len;
    for (size_t row = 0; row < npy_count(shape); row++) {
        double sum = 0;
        for (size_t j = 0; j < keys; j++)
            sum += dbias[row * keys + j];
        dbias[row] = (float)sum;
    }
}

bool results_write(const result_flags *flags, const problem *work, const input_shapes *inputs, scope *owner,
                   clattn_error *error) {
    result_files list = {0};
    list_files(flags, &list);
    if (flags->dbias && npy_extent_from_end(&inputs->bias, 0) == 1)
        add_up_columns(work, &inputs->bias);
    for (size_t i = 0; i < RESULT_COUNT; i++)
        if (list.files[i].path &&
            !as_array(work, result_tensors[i], file_shape(work, result_tensors[i], inputs), &list.arrays[i],
                      owner, error))
            return false;
    list.arrays[DSINKS_FILE] = (npy_array){
        .type = NPY_F32, .shape = {1, {work->layer.heads}}, .data = (void *)work->gradients.dsinks.host};
    return outputs_write(list.files, FILE_COUNT, error);
}
