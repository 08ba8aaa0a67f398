/* Attention as a product, a softmax and a product, for as many heads at a time as the workspace holds. */
#include <clattn/clblast.h>

#include <clblast_c.h>

#include "host/runtime/backend.h"
#include "host/runtime/launch.h"

extern const char blas_unfused_source[];

static const uint64_t preferred_workspace_bytes = UINT64_C(256) << 20;

typedef enum matrix { Q, K, V, SCORES, OUT, MATRIX_COUNT } matrix;

/* In floats. Each matrix holds one round's heads, one after another. */
typedef struct layout {
    size_t rows[MATRIX_COUNT], columns[MATRIX_COUNT], start[MATRIX_COUNT + 1];
    size_t heads; /* per round */
} layout;

static layout lay_out(const layer *l, const launch_args *args) {
    const size_t queries = (size_t)args->q_len, keys = (size_t)args->kv_len;
    const size_t depth = (size_t)l->head_dim, width = (size_t)l->value_dim;
    layout m = {.rows = {queries, keys, keys, queries, queries},
                .columns = {depth, depth, width, keys, width}};
    size_t per_head = 0;
    for (int n = 0; n < MATRIX_COUNT; n++)
        per_head += m.rows[n] * m.columns[n];
    const i64 fitting = (i64)(preferred_workspace_bytes / sizeof(float) / per_head);
    m.heads = (size_t)greater(1, lesser(fitting, (i64)args->batch * l->heads));
    for (int n = 0; n < MATRIX_COUNT; n++)
        m.start[n + 1] = m.start[n] + m.heads * m.rows[n] * m.columns[n];
    return m;
}

static uint64_t workspace_bytes(const layer *l, const launch_args *args) {
    return lay_out(l, args).start[MATRIX_COUNT] * sizeof(float);
}

typedef struct round_state {
    cl_device_id device;
    cl_program program;
    const call *c;
    tile_grid grid;
    layout m;
    size_t heads;
    cl_command_queue queue;
    chain *ch;
    cl_mem workspace;
} round_state;

/* CLBlast takes no wait list, so barriers order the steps on an out-of-order queue. */
static clattn_status end_step(const round_state *r, cl_event event, clattn_error *error) {
    TRY(extend_chain(r->ch, event, error));
    return OPENCL(error, clEnqueueBarrierWithWaitList, r->queue, 0, NULL, NULL);
}

static clattn_status launch_over_rows(const round_state *r, cl_kernel kernel, matrix which,
                                      clattn_error *error) {
    const cl_ulong start = r->m.start[which];
    size_t local[3] = {0};
    TRY(OPENCL(error, clGetKernelWorkGroupInfo, kernel, r->device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
               sizeof local, local, NULL));
    const size_t global[2] = {r->heads * local[0], r->m.rows[which]};
    TRY(bind_call(kernel, SIGNATURE(GRADIENT_TENSORS), r->c, &r->grid, error));
    TRY(OPENCL(error, clSetKernelArg, kernel, KERNEL_PARAMETER_COUNT, sizeof(cl_mem), &r->workspace));
    TRY(OPENCL(error, clSetKernelArg, kernel, KERNEL_PARAMETER_COUNT + 1, sizeof start, &start));
    cl_event event = NULL;
    TRY(OPENCL(error, clEnqueueNDRangeKernel, r->queue, kernel, 2, NULL, global, local, 0, NULL, &event));
    return end_step(r, event, error);
}

static clattn_status run_kernel(const round_state *r, const char *name, matrix which, clattn_error *error) {
    if (r->m.rows[which] == 0)
        return CLATTN_OK;
    cl_int code = CL_SUCCESS;
    cl_kernel kernel = clCreateKernel(r->program, name, &code);
    TRY(opencl_status(code, "clCreateKernel", error));
    const clattn_status status = launch_over_rows(r, kernel, which, error);
    clReleaseKernel(kernel);
    return status;
}

static clattn_status multiply(const round_state *r, matrix a, matrix b, CLBlastTranspose b_form, matrix c,
                              clattn_error *error) {
    const layout *m = &r->m;
    if (m->rows[K] == 0)
        return CLATTN_OK;
    /* CLBlast scales what was there by zero, which would keep a NaN. */
    const float zero = 0;
    const size_t bytes = r->heads * m->rows[c] * m->columns[c] * sizeof zero;
    cl_event event = NULL;
    TRY(OPENCL(error, clEnqueueFillBuffer, r->queue, r->workspace, &zero, sizeof zero,
               m->start[c] * sizeof zero, bytes, 0, NULL, &event));
    TRY(end_step(r, event, error));
    cl_command_queue queue = r->queue;
    TRY(OPENCL(error, CLBlastSgemmStridedBatched, CLBlastLayoutRowMajor, CLBlastTransposeNo, b_form,
               m->rows[c], m->columns[c], m->columns[a], 1, r->workspace, m->start[a], m->columns[a],
               m->rows[a] * m->columns[a], r->workspace, m->start[b], m->columns[b],
               m->rows[b] * m->columns[b], 0, r->workspace, m->start[c], m->columns[c],
               m->rows[c] * m->columns[c], r->heads, &queue, &event));
    return end_step(r, event, error);
}

static clattn_status run_round(const round_state *r, clattn_error *error) {
    TRY(run_kernel(r, "gather_q", Q, error));
    TRY(run_kernel(r, "gather_k", K, error));
    TRY(run_kernel(r, "gather_v", V, error));
    TRY(multiply(r, Q, K, CLBlastTransposeYes, SCORES, error));
    TRY(run_kernel(r, "normalise", SCORES, error));
    TRY(multiply(r, SCORES, V, CLBlastTransposeNo, OUT, error));
    return run_kernel(r, "scatter_out", OUT, error);
}

static clattn_status enqueue(cl_program program, const layer *l, chain *ch, const call *c,
                             clattn_error *error) {
    round_state r = {.program = program,
                     .c = c,
                     .m = lay_out(l, &c->args),
                     .queue = ch->queue,
                     .ch = ch,
                     .workspace = c->operands[OPERAND_WORKSPACE].buffer};
    const i64 heads = (i64)c->args.batch * l->heads;
    /* CLBlast's offsets are ints. */
    if (heads > INT32_MAX || r.m.start[MATRIX_COUNT] > INT32_MAX)
        return FAIL(error, CLATTN_TOO_LARGE,
                    "kernel clblast would hold %zu floats for one head, but can address %d",
                    r.m.start[MATRIX_COUNT], INT32_MAX);
    r.grid = (tile_grid){.gqa_group = 1,
                         .bundle = 1,
                         .parts = 1,
                         .tile_rows = (u32)c->args.q_len,
                         .tiles = 1,
                         .band = 1,
                         .sequences = (u32)c->args.batch,
                         .groups = (u32)heads};

    TRY(OPENCL(error, clGetCommandQueueInfo, r.queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &r.device,
               NULL));
    if (ch->wait_count)
        TRY(OPENCL(error, clEnqueueBarrierWithWaitList, r.queue, ch->wait_count, ch->wait_list, NULL));
    for (; r.grid.first_group < heads; r.grid.first_group += (u32)r.heads) {
        r.heads = (size_t)lesser((i64)r.m.heads, heads - r.grid.first_group);
        TRY(run_round(&r, error));
    }
    cl_event done = NULL;
    TRY(OPENCL(error, clEnqueueMarkerWithWaitList, r.queue, 0, NULL, &done));
    return extend_chain(ch, done, error);
}

const clattn_backend *clattn_clblast_backend(void) {
    static const clattn_backend backend = {BACKEND_VERSION, "clblast", blas_unfused_source, workspace_bytes,
                                           enqueue};
    return &backend;
}
