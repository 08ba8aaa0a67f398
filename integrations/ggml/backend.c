#include "backend.h"

#include <stdlib.h>

#include "attention.h"
#include "buffer.h"
#include "cache_ops.h"
#include "plans.h"
#include "threads.h"

typedef struct stream {
    struct ggml_backend backend;
    ggml_backend_t cpu; /* in shared memory, ggml's own: it takes the graphs that are too small */
    int threads;        /* of ggml's CPU backend */
} stream;

static bool computes_nothing(const struct ggml_tensor *op) {
    return op->op == GGML_OP_NONE || op->op == GGML_OP_VIEW || op->op == GGML_OP_RESHAPE ||
           op->op == GGML_OP_PERMUTE || op->op == GGML_OP_TRANSPOSE;
}

/* An accelerator such as BLAS makes Q in memory of its own: for a prompt, and where llama.cpp rotates Q for a
 * quantised cache. ggml's scheduler then gives attention to the CPU, unless the operator before it is ours.
 */
static bool must_lead_attention(const struct ggml_tensor *op) {
    return op->op == GGML_OP_SET_ROWS && (op->src[0]->ne[1] > 1 || ggml_is_quantized(op->type)) &&
           ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_ACCEL);
}

/* llama.cpp leaves a weight on the CPU if the device declines its operator. In shared memory, ggml's own
 * threads write to the cache too, which saves handing over to the driver's. */
bool supports_op(ggml_backend_dev_t device, const struct ggml_tensor *op) {
    (void)device;
    if (op->op == GGML_OP_FLASH_ATTN_EXT)
        return supports_attention(op);
    return computes_nothing(op) ||
           ((!opencl.shares_memory || must_lead_attention(op)) && supports_cache_op(op));
}

/* Sinks are a weight, and ggml's scheduler runs an operator where its weights are unless a device asks for
 * it. llama.cpp would then turn flash attention off. */
bool offload_op(ggml_backend_dev_t device, const struct ggml_tensor *op) {
    (void)device;
    ggml_backend_buffer_t keys = op->op == GGML_OP_FLASH_ATTN_EXT ? root_of(op->src[SOURCE_K])->buffer : NULL;
    return keys && keys->buft == &buffer_type;
}

static bool compute_on_device(struct ggml_cgraph *graph) {
    bool enqueued = true;
    for (int n = 0; enqueued && n < ggml_graph_n_nodes(graph); n++) {
        const struct ggml_tensor *op = ggml_graph_node(graph, n);
        if (computes_nothing(op) || ggml_is_empty(op) || !(op->flags & GGML_TENSOR_FLAG_COMPUTE))
            continue;
        note_write(op);
        enqueued = op->op == GGML_OP_FLASH_ATTN_EXT ? enqueue_attention(op) : enqueue_cache_op(op);
    }
    /* Whatever comes next needs the result, and in shared memory it would not ask. */
    return cl_ok(clFinish(opencl.queue), "waiting for the device") && enqueued;
}

/* To decline small calls in supports_op would make llama.cpp turn flash attention off for all. */
static enum ggml_status graph_compute(ggml_backend_t backend, struct ggml_cgraph *graph) {
    const stream *own = backend->context;
    if (own->cpu && is_too_small(graph))
        return ggml_backend_graph_compute(own->cpu, graph);
    return with_all_cores(compute_on_device, graph, own->threads) ? GGML_STATUS_SUCCESS : GGML_STATUS_FAILED;
}

void set_threads(ggml_backend_t backend, int threads) {
    stream *own = backend->context;
    own->threads = threads > 1 ? threads : 1;
    if (!own->cpu)
        return;
    ggml_backend_reg_t registry = ggml_backend_dev_backend_reg(ggml_backend_get_device(own->cpu));
    void *set = ggml_backend_reg_get_proc_address(registry, SET_THREADS);
    (__extension__(ggml_backend_set_n_threads_t) set)(own->cpu, own->threads);
}

static const char *get_name(ggml_backend_t backend) {
    (void)backend;
    return BACKEND_NAME;
}

static void free_backend(ggml_backend_t backend) {
    stream *own = backend->context;
    clattn_buffer_trim(opencl.device);
    ggml_backend_free(own->cpu);
    free(own);
}

ggml_backend_t init_backend(ggml_backend_dev_t device, const char *parameters) {
    (void)parameters;
    static ggml_guid guid = {0x5b, 0x0e, 0xc1, 0xa7, 0x7d, 0x42, 0x4f, 0x96,
                             0x83, 0x1c, 0x6a, 0xe9, 0x30, 0xd4, 0x58, 0xb2};
    stream *own = malloc(sizeof *own);
    if (!own)
        return NULL;
    *own = (stream){
        .backend = {.guid = &guid,
                    .iface = {.get_name = get_name, .free = free_backend, .graph_compute = graph_compute},
                    .device = device,
                    .context = own},
        .cpu = opencl.shares_memory ? ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, NULL) : NULL};
    set_threads(&own->backend, 1);
    return &own->backend;
}
