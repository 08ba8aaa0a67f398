#include "plans.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* It has no padding, so memcmp compares two. */
typedef struct layer_kind {
    int32_t heads, kv_heads, head_dim, value_dim;
    clattn_type k_type, v_type, compute_type;
    uint32_t features;
    int32_t max_bias; /* the float's bits */
} layer_kind;

typedef struct entry {
    layer_kind kind;
    bool is_supported;
    layer_plan compiled;
    struct entry *next;
} entry;

static entry *entries;

/* GGML_PREC_F32 asks for sums in f32, which they always are. ggml itself rounds Q to the type of the keys, so
 * that precision allows the products as much. Only f32 in the cache, or f16 beside bf16, forbids it. */
static clattn_type compute_type_of(const struct ggml_tensor *op, clattn_type k, clattn_type v) {
    if (k == CLATTN_BF16 && v == CLATTN_BF16)
        return CLATTN_BF16;
    const bool has_f32 = k == CLATTN_F32 || v == CLATTN_F32;
    if (k == CLATTN_BF16 || v == CLATTN_BF16 ||
        (has_f32 && op->op_params[PARAMETER_PRECISION] == GGML_PREC_F32))
        return CLATTN_TYPE_DEFAULT;
    return CLATTN_F16;
}

static layer_kind kind_of(const struct ggml_tensor *op) {
    const struct ggml_tensor *k = op->src[SOURCE_K], *v = op->src[SOURCE_V];
    const bool has_alibi = float_parameter(op, PARAMETER_MAX_BIAS) > 0;
    return (layer_kind){.heads = (int32_t)op->src[SOURCE_Q]->ne[2],
                        .kv_heads = (int32_t)k->ne[2],
                        .head_dim = (int32_t)k->ne[0],
                        .value_dim = (int32_t)v->ne[0],
                        .k_type = type_of(k),
                        .v_type = type_of(v),
                        .compute_type = compute_type_of(op, type_of(k), type_of(v)),
                        .features = CLATTN_WITH_DECODE | CLATTN_WITH_BIAS |
                                    (has_alibi ? CLATTN_WITH_BIAS_SCALES : 0) |
                                    (float_parameter(op, PARAMETER_SOFTCAP) != 0 ? CLATTN_WITH_SOFTCAP : 0),
                        .max_bias = has_alibi ? op->op_params[PARAMETER_MAX_BIAS] : 0};
}

static clattn_plan_options options_of(const layer_kind *kind) {
    return (clattn_plan_options){.size = sizeof(clattn_plan_options),
                                 .heads = kind->heads,
                                 .kv_heads = kind->kv_heads,
                                 .head_dim = kind->head_dim,
                                 .value_dim = kind->value_dim,
                                 .type = CLATTN_F32,
                                 .k_type = kind->k_type,
                                 .v_type = kind->v_type,
                                 .bias_type = CLATTN_F16,
                                 .features = kind->features,
                                 .compute_type = kind->compute_type};
}

/* With the lock held. */
static entry *entry_for(const struct ggml_tensor *op) {
    const layer_kind kind = kind_of(op);
    entry *e = entries;
    while (e && memcmp(&e->kind, &kind, sizeof kind) != 0)
        e = e->next;
    if (e || !(e = malloc(sizeof *e)))
        return e;
    const clattn_plan_options options = options_of(&kind);
    clattn_error error;
    const clattn_status status =
        clattn_plan_query(opencl.device, &options, CLATTN_FORWARD_KERNEL, NULL, &error);
    if (status != CLATTN_OK)
        say("leaving attention to another backend: %s", error.message);
    *e = (entry){.kind = kind, .is_supported = status == CLATTN_OK, .next = entries};
    return entries = e;
}

bool can_plan(const struct ggml_tensor *op) {
    pthread_mutex_lock(&opencl.lock);
    const entry *e = entry_for(op);
    pthread_mutex_unlock(&opencl.lock);
    return e && e->is_supported;
}

static bool is_compiled(const clattn_plan_options *options) {
    bool all = true;
    for (int kind = CLATTN_FORWARD_KERNEL; kind <= CLATTN_ONE_QUERY_KERNEL; kind++) {
        clattn_plan_info info = {.size = sizeof info};
        (void)clattn_plan_query(opencl.device, options, (clattn_kernel_kind)kind, &info, NULL);
        all &= info.cached || !*info.kernel;
    }
    return all;
}

/* ALiBi's geometric sequence is for a power of two of heads. Any others take the values in between. */
static bool upload_slopes(int heads, float max_bias, cl_mem *buffer) {
    int regular = 1;
    while (2 * regular <= heads)
        regular *= 2;
    float *slopes = malloc((size_t)heads * sizeof *slopes);
    cl_int code = CL_OUT_OF_HOST_MEMORY;
    for (int h = 0; slopes && h < heads; h++)
        slopes[h] =
            exp2f(-max_bias / (float)regular * (h < regular ? (float)h + 1 : (float)(h - regular) + 0.5F));
    if (slopes)
        *buffer = clCreateBuffer(opencl.context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR,
                                 (size_t)heads * sizeof *slopes, slopes, &code);
    free(slopes);
    return cl_ok(code, "storing ALiBi's slopes");
}

static bool compile(entry *e, float max_bias) {
    const clattn_plan_options options = options_of(&e->kind);
    if (e->kind.max_bias && !e->compiled.slopes &&
        !upload_slopes(options.heads, max_bias, &e->compiled.slopes))
        return false;
    if (!is_compiled(&options))
        say("compiling attention for head size %d, K in %s and V in %s, on %s. Later runs will not wait for "
            "this.",
            options.head_dim, clattn_type_name(options.k_type), clattn_type_name(options.v_type),
            opencl.info.name);
    clattn_error error;
    return clattn_ok(clattn_plan_create(opencl.device, &options, &e->compiled.plan, &error), &error);
}

const layer_plan *plan_for(const struct ggml_tensor *op) {
    pthread_mutex_lock(&opencl.lock);
    entry *e = entry_for(op);
    const bool ready = e && (e->compiled.plan || compile(e, float_parameter(op, PARAMETER_MAX_BIAS)));
    pthread_mutex_unlock(&opencl.lock);
    return ready ? &e->compiled : NULL;
}
