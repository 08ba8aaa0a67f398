#include "device/engine.h"

#include "problem/sequences.h"
#include "support/console.h"
#include "system/system.h"

#include <string.h>

const flag device_flag_table[] = {
    {"--device", "D", "an index, gpu, cpu, a vendor or part of a name; default the best",
     TEXT_AT(engine_flags, device)},
    {0},
};

const flag kernel_flag_table[] = {
    {"--kernel", "NAME", "one of the kernels below; default the best for the problem",
     TEXT_AT(engine_flags, kernel)},
    {0},
};

const flag tiles_flag_table[] = {
    {"--tiles", "SIZES", "tile sizes for that kernel, such as 'rows=96 keys=48'",
     TEXT_AT(engine_flags, tiles)},
    {0},
};

const flag backward_tiles_flag_table[] = {
    {"--backward-tiles", "SIZES", "the same for the backward kernel", TEXT_AT(engine_flags, backward_tiles)},
    {0},
};

static const char clblast_name[] = "clblast";

void engine_print_kernels(FILE *file) {
    fputs("\nKernels:\n ", file);
    for (size_t i = 0; clattn_kernel_name(i); i++)
        fprintf(file, " %s", clattn_kernel_name(i));
    fprintf(file, " %s\n  mma, decode and decode:mma choose the variant that suits the device.\n",
            clblast_name);
}

static void relay_log(void *user, clattn_log_level level, const char *message) {
    (void)user;
    console_log(level, "%s", message);
}

static void release_device(void *device) {
    clattn_device_release(device);
}

static void release_plan(void *plan) {
    clattn_plan_release(plan);
}

bool engine_open(const engine_flags *flags, engine *opened, scope *owner, clattn_error *error) {
    *opened = (engine){.flags = *flags, .info.size = sizeof opened->info};
    const clattn_device_options options = {
        .size = sizeof options, .selector = flags->device, .cache_dir = flags->cache_dir, .log = relay_log};
    return ok(clattn_device_create(&options, &opened->device, error)) &&
           scope_defer(owner, release_device, opened->device, error) &&
           ok(clattn_device_describe(clattn_device_id(opened->device), &opened->info, error));
}

bool engine_is_gpu(const engine *on) {
    return on->info.kind == CLATTN_DISCRETE_GPU || on->info.kind == CLATTN_INTEGRATED_GPU;
}

bool check_fits(const engine *on, const problem *work, clattn_error *error) {
    double total = 0;
    for (tensor_id id = 0; id < TENSOR_COUNT; id++) {
        const double bytes = problem_has(work, id) ? problem_tensor_bytes(work, id) : 0;
        if (bytes > (double)on->info.max_buffer_bytes)
            return fail(error, CLATTN_TOO_LARGE,
                        "the tensor %s takes %s, and a buffer on %s holds at most %s",
                        problem_shape(work, id).name, format_bytes(bytes).text, on->info.name,
                        format_bytes((double)on->info.max_buffer_bytes).text);
        total += bytes;
    }
    if (total > (double)on->info.global_bytes)
        return fail(error, CLATTN_TOO_LARGE, "the tensors take %s, and %s has %s", format_bytes(total).text,
                    on->info.name, format_bytes((double)on->info.global_bytes).text);
    return true;
}

/* CLBlast brings in the system's libstdc++, after which an OpenCL runtime that needs a newer one cannot
 * load. So it is loaded only on demand, once the device is open. It stays, since plans point into it. */
static bool load_clblast(const clattn_backend **backend, clattn_error *error) {
    typedef const clattn_backend *getter(void);
    const char *why;
    getter *get_backend =
        (getter *)system_load_function(CLBLAST_BACKEND_FILE, "clattn_clblast_backend", &why);
    if (!get_backend)
        return fail(error, CLATTN_UNSUPPORTED,
                    "--kernel clblast is not available: %s. Install CLBlast (libclblast-dev) and build "
                    "clattn again",
                    why);
    *backend = get_backend();
    return true;
}

/* A matrix unit's two kernels are one schedule, so its name brings both. --tiles is for one alone. */
static const char *decode_kernel_beside(const engine_flags *flags) {
    static const char prefix[] = "decode:";
    if (!flags->kernel || flags->tiles)
        return NULL;
    if (strcmp(flags->kernel, "mma") == 0)
        return "decode:mma";
    for (size_t n = 0; clattn_kernel_name(n); n++) {
        const char *name = clattn_kernel_name(n);
        if (strncmp(name, "decode:mma", strlen("decode:mma")) == 0 &&
            strcmp(name + strlen(prefix), flags->kernel) == 0)
            return name;
    }
    return NULL;
}

bool engine_choose_kernel(const engine *on, clattn_plan_options *layer, clattn_error *error) {
    layer->tiles = on->flags.tiles;
    layer->backward_tiles = layer->features & CLATTN_WITH_BACKWARD ? on->flags.backward_tiles : NULL;
    if (on->flags.kernel && strcmp(on->flags.kernel, clblast_name) == 0)
        return load_clblast(&layer->backend, error);
    layer->kernel = on->flags.kernel;
    layer->decode_kernel = layer->features & CLATTN_WITH_DECODE ? decode_kernel_beside(&on->flags) : NULL;
    return true;
}

bool engine_plan(const engine *on, const clattn_plan_options *layer, described_plan *plan, scope *owner,
                 clattn_error *error) {
    clattn_plan_options options = *layer;
    const clattn_plan_info empty = {.size = sizeof empty};
    *plan = (described_plan){.forward = empty, .decode = empty, .one_query = empty, .backward = empty};
    return engine_choose_kernel(on, &options, error) &&
           ok(clattn_plan_create(on->device, &options, &plan->handle, error)) &&
           scope_defer(owner, release_plan, plan->handle, error) &&
           ok(clattn_plan_describe(plan->handle, CLATTN_FORWARD_KERNEL, &plan->forward, error)) &&
           ok(clattn_plan_describe(plan->handle, CLATTN_DECODE_KERNEL, &plan->decode, error)) &&
           ok(clattn_plan_describe(plan->handle, CLATTN_ONE_QUERY_KERNEL, &plan->one_query, error)) &&
           ok(clattn_plan_describe(plan->handle, CLATTN_BACKWARD_KERNEL, &plan->backward, error));
}

bool engine_plan_problem(const engine *on, const problem *work, described_plan *plan, scope *owner,
                         clattn_error *error) {
    clattn_plan_options layer = work->layer;
    if ((!on->flags.kernel || decode_kernel_beside(&on->flags)) &&
        sequences_have_queries(&work->args, 1, clattn_max_decode_queries()))
        layer.features |= CLATTN_WITH_DECODE;
    return engine_plan(on, &layer, plan, owner, error);
}

bool compute_on_host(clattn_plan *plan, const problem *work, clattn_error *error) {
    return ok(clattn_forward_host(plan, &work->args, error)) &&
           (!problem_has(work, TENSOR_DOUT) ||
            ok(clattn_backward_host(plan, &work->args, &work->gradients, error)));
}

static void add_name(formatted *names, const char *name) {
    const size_t length = strlen(names->text);
    snprintf(names->text + length, sizeof names->text - length, "%s%s", length && *name ? "+" : "", name);
}

formatted kernels_at_work(const described_plan *plan, const problem *work) {
    const clattn_args *args = &work->args;
    const int32_t few = plan->decode.max_queries, one = plan->one_query.max_queries;
    const bool decodes = sequences_have_queries(args, 1, few);
    formatted names = {""};
    if (!decodes || sequences_have_queries(args, few + 1, INT32_MAX))
        add_name(&names, plan->forward.kernel);
    if (sequences_have_queries(args, one + 1, few))
        add_name(&names, plan->decode.kernel);
    if (sequences_have_queries(args, 1, one))
        add_name(&names, plan->one_query.kernel);
    add_name(&names, plan->backward.kernel);
    return names;
}
