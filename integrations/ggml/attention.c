#include "attention.h"

#include <float.h>

#include "buffer.h"
#include "plans.h"

/* ggml's axes, from the fastest. The result alone has its heads before its tokens. */
enum { COLUMNS, TOKENS, HEADS, BATCH };

static bool has_plain_rows(const struct ggml_tensor *t) {
    return type_of(t) && t->nb[COLUMNS] == ggml_type_size(t->type) && t->ne[TOKENS] <= CLATTN_MAX_LENGTH;
}

/* ggml may also repeat a mask in turns, which no stride can say. */
static bool broadcasts(const struct ggml_tensor *mask, const struct ggml_tensor *q, int axis) {
    return mask->ne[axis] == 1 || mask->ne[axis] == q->ne[axis];
}

bool supports_attention(const struct ggml_tensor *op) {
    const struct ggml_tensor *q = op->src[SOURCE_Q], *k = op->src[SOURCE_K], *v = op->src[SOURCE_V],
                             *mask = op->src[SOURCE_MASK];
    if (mask && !(mask->type == GGML_TYPE_F16 && broadcasts(mask, q, HEADS) && broadcasts(mask, q, BATCH)))
        return false;
    for (int n = SOURCE_SINKS + 1; n < GGML_MAX_SRC; n++)
        if (op->src[n]) /* of a newer ggml */
            return false;
    return q->type == GGML_TYPE_F32 && has_plain_rows(q) && has_plain_rows(k) && has_plain_rows(v) &&
           k->ne[HEADS] == v->ne[HEADS] && k->ne[BATCH] == q->ne[BATCH] && v->ne[BATCH] == q->ne[BATCH] &&
           float_parameter(op, PARAMETER_SOFTCAP) >= 0 && can_plan(op);
}

static uint64_t stride_of(const struct ggml_tensor *t, int axis) {
    return t->ne[axis] > 1 ? t->nb[axis] : 0;
}

static clattn_tensor view_of(const struct ggml_tensor *t, int tokens, int heads) {
    if (!t)
        return (clattn_tensor){0};
    return (clattn_tensor){.buffer = buffer_of(t)->memory,
                           .offset = offset_of(t),
                           .layout = CLATTN_STRIDED,
                           .batch_stride = stride_of(t, BATCH),
                           .head_stride = stride_of(t, heads),
                           .row_stride = stride_of(t, tokens)};
}

static clattn_args describe(const struct ggml_tensor *op, const layer_plan *layer) {
    const struct ggml_tensor *q = op->src[SOURCE_Q], *k = op->src[SOURCE_K];
    const clattn_tensor sinks = view_of(op->src[SOURCE_SINKS], TOKENS, HEADS);
    const float scale = float_parameter(op, PARAMETER_SCALE);
    return (clattn_args){.size = sizeof(clattn_args),
                         .batch = (int32_t)q->ne[BATCH],
                         .q_len = (int32_t)q->ne[TOKENS],
                         .kv_len = (int32_t)k->ne[TOKENS],
                         .q = view_of(q, TOKENS, HEADS),
                         .k = view_of(k, TOKENS, HEADS),
                         .v = view_of(op->src[SOURCE_V], TOKENS, HEADS),
                         .out = view_of(op, HEADS, TOKENS),
                         .bias = view_of(op->src[SOURCE_MASK], TOKENS, HEADS),
                         .bias_scales.buffer = layer->slopes,
                         .sinks = {.buffer = sinks.buffer, .offset = sinks.offset},
                         .scale = scale != 0 ? scale : FLT_MIN,
                         .softcap = float_parameter(op, PARAMETER_SOFTCAP)};
}

bool enqueue_attention(const struct ggml_tensor *op) {
    const layer_plan *layer = plan_for(op);
    if (!layer)
        return false;
    clattn_args args = describe(op, layer);
    const struct ggml_tensor *mask = op->src[SOURCE_MASK];
    if (mask && !attach_summary(&buffer_of(mask)->of_masks, layer->plan, mask, &args))
        return false;

    clattn_launch launch = {.size = sizeof launch};
    clattn_error error;
    uint64_t bytes = 0;
    clattn_status status = clattn_workspace_size(layer->plan, &args, &bytes, &error);
    if (status == CLATTN_OK && bytes)
        status = clattn_buffer_acquire(opencl.device, bytes, &launch.workspace, &error);
    if (status == CLATTN_OK)
        status = clattn_forward(layer->plan, &args, &launch, &error);
    if (launch.workspace)
        clattn_buffer_recycle(opencl.device, launch.workspace);
    return clattn_ok(status, &error);
}
