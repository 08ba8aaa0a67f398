#include "backend.h"

#include <stdlib.h>

#include "attention.h"
#include "buffer.h"
#include "cache_ops.h"

static bool computes_nothing(const struct ggml_tensor *op) {
    return op->op == GGML_OP_NONE || op->op == GGML_OP_VIEW || op->op == GGML_OP_RESHAPE ||
           op->op == GGML_OP_PERMUTE || op->op == GGML_OP_TRANSPOSE;
}

/* llama.cpp leaves a weight on the CPU if the device declines its operator. In shared memory, ggml's own
 * threads write to the cache too, which saves handing over to the driver's. */
bool supports_op(ggml_backend_dev_t device, const struct ggml_tensor *op) {
    (void)device;
    if (op->op == GGML_OP_FLASH_ATTN_EXT)
        return supports_attention(op);
    return computes_nothing(op) || (!opencl.shares_memory && supports_cache_op(op));
}

static enum ggml_status graph_compute(ggml_backend_t backend, struct ggml_cgraph *graph) {
    (void)backend;
    bool enqueued = true;
    for (int n = 0; enqueued && n < ggml_graph_n_nodes(graph); n++) {
        const struct ggml_tensor *op = ggml_graph_node(graph, n);
        if (computes_nothing(op) || ggml_is_empty(op) || !(op->flags & GGML_TENSOR_FLAG_COMPUTE))
            continue;
        note_write(op);
        enqueued = op->op == GGML_OP_FLASH_ATTN_EXT ? enqueue_attention(op) : enqueue_cache_op(op);
    }
    /* Whatever comes next needs the result, and in shared memory it would not ask. */
    return cl_ok(clFinish(opencl.queue), "waiting for the device") && enqueued ? GGML_STATUS_SUCCESS
                                                                               : GGML_STATUS_FAILED;
}

static const char *get_name(ggml_backend_t backend) {
    (void)backend;
    return BACKEND_NAME;
}

static void free_backend(ggml_backend_t backend) {
    clattn_buffer_trim(opencl.device);
    free(backend);
}

ggml_backend_t init_backend(ggml_backend_dev_t device, const char *parameters) {
    (void)parameters;
    static ggml_guid guid = {0x5b, 0x0e, 0xc1, 0xa7, 0x7d, 0x42, 0x4f, 0x96,
                             0x83, 0x1c, 0x6a, 0xe9, 0x30, 0xd4, 0x58, 0xb2};
    ggml_backend_t backend = malloc(sizeof *backend);
    if (backend)
        *backend = (struct ggml_backend){
            .guid = &guid,
            .iface = {.get_name = get_name, .free = free_backend, .graph_compute = graph_compute},
            .device = device};
    return backend;
}
