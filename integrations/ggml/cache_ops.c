#include "cache_ops.h"

#include <math.h>
#include <stdio.h>

#include "buffer.h"
#include "cache_args.h"

extern const char ggml_cache_ops_source[];

enum { COPY, SCALE, ROPE, KERNEL_COUNT };
enum { TYPE_COUNT = CLATTN_IQ4_NL + 1, GROUP_ITEMS = 32 };

enum {
    ROPE_DIMS = 1,
    ROPE_MODE,
    ROPE_TRAINED_LENGTH = 4,
    ROPE_BASE,
    ROPE_INTERPOLATION,
    ROPE_EXTRAPOLATION,
    ROPE_GAIN,
    ROPE_FAST_TURNS,
    ROPE_SLOW_TURNS,
    ROPE_FIRST = 15
};

/* ggml's scheduler would also hand over an operator that works in place on another backend's result. */
static bool writes_to_a_cache(const struct ggml_tensor *op) {
    const struct ggml_tensor *root = op->view_src;
    if (root && root->buffer)
        return root->buffer->buft == &buffer_type;
    return root && root->op == GGML_OP_NONE && !(root->flags & GGML_TENSOR_FLAG_INPUT);
}

static bool supports_copy(const struct ggml_tensor *from, const struct ggml_tensor *to) {
    if (!ggml_is_quantized(to->type) || from->type == to->type)
        return true;
    return !ggml_is_quantized(from->type) && from->ne[0] % ggml_blck_size(to->type) == 0;
}

bool supports_cache_op(const struct ggml_tensor *op) {
    if (!writes_to_a_cache(op) || !type_of(op) || !op->src[0] || !type_of(op->src[0]))
        return false;
    const int mode = op->op_params[ROPE_MODE];
    switch (op->op) {
    case GGML_OP_SET_ROWS:
    case GGML_OP_CPY:
        return supports_copy(op->src[0], op);
    case GGML_OP_SCALE:
        return !ggml_is_quantized(op->type);
    case GGML_OP_ROPE:
        return !ggml_is_quantized(op->type) && op->nb[0] == ggml_type_size(op->type) &&
               (mode == GGML_ROPE_TYPE_NORMAL || mode == GGML_ROPE_TYPE_NEOX);
    default:
        return false;
    }
}

static bool build_kernels(clattn_type from, clattn_type to, cl_kernel *kernels) {
    cl_device_id id = clattn_device_id(opencl.device);
    cl_device_fp_config floats = 0;
    clGetDeviceInfo(id, CL_DEVICE_SINGLE_FP_CONFIG, sizeof floats, &floats, NULL);
    char options[128];
    /* Quantising divides, and should give the bits that ggml does. */
    (void)snprintf(
        options, sizeof options, "-w -cl-std=CL1.2 -DFROM_TYPE=%d -DTO_TYPE=%d %s", (int)from, (int)to,
        floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT ? "-cl-fp32-correctly-rounded-divide-sqrt" : "");
    say("compiling the cache's operators from %s to %s.", clattn_type_name(from), clattn_type_name(to));
    const char *source = ggml_cache_ops_source, *const names[KERNEL_COUNT] = {"copy", "scale", "rope"};
    cl_int code = CL_SUCCESS;
    cl_program program = clCreateProgramWithSource(opencl.context, 1, &source, NULL, &code);
    if (program)
        code = clBuildProgram(program, 1, &id, options, NULL, NULL);
    if (code == CL_BUILD_PROGRAM_FAILURE) {
        char log[1500] = "";
        clGetProgramBuildInfo(program, id, CL_PROGRAM_BUILD_LOG, sizeof log - 1, log, NULL);
        say("%s", log);
    }
    for (int n = 0; n < KERNEL_COUNT && code == CL_SUCCESS; n++)
        kernels[n] = kernels[n] ? kernels[n] : clCreateKernel(program, names[n], &code);
    if (program)
        clReleaseProgram(program);
    return cl_ok(code, "compiling the cache's operators");
}

static tensor_view view_of(const struct ggml_tensor *t) {
    tensor_view view = {.offset = t ? offset_of(t) : 0};
    for (int axis = 0; t && axis < 4; axis++) {
        view.extents[axis] = (u64)t->ne[axis];
        view.strides[axis] = t->nb[axis];
    }
    return view;
}

static cl_int enqueue(cl_kernel kernel, const cache_args *args, const struct ggml_tensor *const tensors[3]) {
    cl_int code = clSetKernelArg(kernel, 0, sizeof *args, args);
    for (cl_uint n = 0; n < 3 && code == CL_SUCCESS; n++) {
        cl_mem memory = tensors[n] ? buffer_of(tensors[n])->memory : NULL;
        code = clSetKernelArg(kernel, 1 + n, sizeof(cl_mem), &memory);
    }
    const size_t local = GROUP_ITEMS, global = ROUND_UP(args->count, local);
    return code == CL_SUCCESS
               ? clEnqueueNDRangeKernel(opencl.queue, kernel, 1, NULL, &global, &local, 0, NULL, NULL)
               : code;
}

static bool launch(int which, cache_args args, const struct ggml_tensor *op, const struct ggml_tensor *from,
                   const struct ggml_tensor *table) {
    static cl_kernel built[TYPE_COUNT][TYPE_COUNT][KERNEL_COUNT];
    args.to = view_of(op);
    args.from = view_of(from);
    args.table = view_of(table);
    const clattn_type from_type = type_of(op->src[0]), to_type = type_of(op);
    cl_kernel *kernels = built[from_type][to_type];
    pthread_mutex_lock(&opencl.lock);
    const bool done = (kernels[which] || build_kernels(from_type, to_type, kernels)) &&
                      cl_ok(enqueue(kernels[which], &args, (const struct ggml_tensor *[]){op, from, table}),
                            ggml_op_name(op->op));
    pthread_mutex_unlock(&opencl.lock);
    return done;
}

static rotation rotation_of(const struct ggml_tensor *op) {
    const int dims = op->op_params[ROPE_DIMS];
    const float base = float_parameter(op, ROPE_BASE);
    float ramp[2];
    ggml_rope_yarn_corr_dims(dims, op->op_params[ROPE_TRAINED_LENGTH], base,
                             float_parameter(op, ROPE_FAST_TURNS), float_parameter(op, ROPE_SLOW_TURNS),
                             ramp);
    rotation r = {.first = op->op_params[ROPE_FIRST],
                  .pairs = dims / 2,
                  .halves_apart = op->op_params[ROPE_MODE] == GGML_ROPE_TYPE_NEOX,
                  .step = powf(base, -2 / (float)dims),
                  .interpolation = float_parameter(op, ROPE_INTERPOLATION),
                  .extrapolation = float_parameter(op, ROPE_EXTRAPOLATION),
                  .ramp_begin = ramp[0],
                  .ramp_end = ramp[1],
                  .gain = float_parameter(op, ROPE_GAIN)};
    if (r.extrapolation != 0) /* YaRN's correction of the temperature */
        r.gain *= 1 - 0.1F * logf(r.interpolation);
    return r;
}

bool enqueue_cache_op(const struct ggml_tensor *op) {
    cache_args args = {.count = (u64)(ggml_nelements(op->src[0]) / ggml_blck_size(op->type))};
    if (op->op == GGML_OP_ROPE) {
        args.rope = rotation_of(op);
        args.count = (u64)ggml_nrows(op) * (u64)args.rope.pairs;
    }
    if (!args.count)
        return true;
    switch (op->op) {
    case GGML_OP_SET_ROWS:
        args.index_bytes = (int)ggml_type_size(op->src[1]->type);
        return launch(COPY, args, op, op->src[0], op->src[1]);
    case GGML_OP_CPY:
        return launch(COPY, args, op, op->src[0], NULL);
    case GGML_OP_SCALE:
        args.factor = float_parameter(op, 0);
        args.addend = float_parameter(op, 1);
        return launch(SCALE, args, op, NULL, NULL);
    default:
        return launch(ROPE, args, op, op->src[1], op->src[2]);
    }
}
