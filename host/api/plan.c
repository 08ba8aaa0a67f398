#include "host/api/plan.h"

#include <stdlib.h>
#include <string.h>

#include "host/core/sized.h"
#include "host/core/text.h"
#include "host/runtime/device.h"
#include "host/runtime/program.h"
#include "host/runtime/tuning_file.h"

static clattn_status load_kernel(clattn_plan *plan, clattn_error *error) {
    TRY(obtain_program(plan->device, &plan->recipe, &plan->program, &plan->cached, error));
    if (plan->family) {
        cl_int code = CL_SUCCESS;
        plan->kernel = clCreateKernel(plan->program, "attend", &code);
        TRY(opencl_status(code, "clCreateKernel", error));
    }
    if (plan->cached)
        return CLATTN_OK;

    clattn_error why;
    const clattn_status verdict = plan->family ? check_at_first_use(plan, &why) : CLATTN_OK;
    if (verdict == CLATTN_OK) {
        remember_correct(plan->device, &plan->recipe, plan->program);
        return CLATTN_OK;
    }
    char message[sizeof why.message] = "";
    append_text(message, sizeof message, "kernel %s fails its check on this device: %s", plan->recipe.name,
                why.message);
    if (verdict == CLATTN_WRONG_RESULT)
        remember_wrong(plan->device, &plan->recipe, message);
    return FAIL(error, verdict, "%s", message);
}

/* `draft` has the device, the layer, the recipe, and the family or the backend. */
static clattn_status complete_plan(const clattn_plan *draft, clattn_plan **plan, clattn_error *error) {
    clattn_plan *created = malloc(sizeof *created);
    if (!created)
        return NO_MEMORY(error);
    *created = *draft;
    created->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    retain_device(created->device);
    const clattn_status status = load_kernel(created, error);
    if (status == CLATTN_OK)
        *plan = created;
    else
        clattn_plan_release(created);
    return status;
}

clattn_status plan_for_tiles(clattn_device *device, const layer *l, const family *f, const tiles *sizes,
                             clattn_plan **plan, clattn_error *error) {
    clattn_plan draft = {.device = device, .layer = *l, .family = f};
    TRY(make_recipe(f, &device->target, l, sizes, &draft.recipe, error));
    return complete_plan(&draft, plan, error);
}

static clattn_status plan_for_backend(clattn_device *device, const layer *l, const clattn_backend *backend,
                                      clattn_plan **plan, clattn_error *error) {
    if (backend->call_bytes != sizeof(call))
        return FAIL(error, CLATTN_UNSUPPORTED, "backend was built with another release of clattn");
    const clattn_plan draft = {
        .device = device,
        .layer = *l,
        .backend = backend,
        .recipe = make_plain_recipe(backend->name, backend->source, backend->items, &device->target, l)};
    return complete_plan(&draft, plan, error);
}

/* Tries the tuned sizes, then the built-in ones in their order. */
static clattn_status plan_for_family(clattn_device *device, const layer *l, const family *f,
                                     clattn_plan **plan, clattn_error *why) {
    tiles sizes, tried = {0};
    preset_tiles(f, &device->target, l, 0, &sizes);
    if (load_tuned_tiles(device, f->name, l, &sizes)) {
        if (plan_for_tiles(device, l, f, &sizes, plan, why) == CLATTN_OK) {
            (*plan)->tuned = true;
            return CLATTN_OK;
        }
        log_line(&device->log, CLATTN_LOG_WARNING, "ignoring the tuned tiles: %s", why->message);
    }
    clattn_status status = CLATTN_UNSUPPORTED;
    for (int n = 0; status != CLATTN_OK && preset_tiles(f, &device->target, l, n, &sizes); n++) {
        if (memcmp(&sizes, &tried, sizeof sizes) == 0)
            continue;
        if (status != CLATTN_UNSUPPORTED)
            log_line(&device->log, CLATTN_LOG_WARNING, "%s; trying other tiles", why->message);
        status = plan_for_tiles(device, l, f, &sizes, plan, why);
        tried = sizes;
    }
    return status;
}

static clattn_status plan_by_name(clattn_device *device, const layer *l, const clattn_plan_options *options,
                                  clattn_plan **plan, clattn_error *why) {
    const family *f = NULL;
    TRY(find_family(options->kernel, &device->target, &f, why));
    TRY(check_family(f, &device->target, l, why));
    if (!options->tiles)
        return plan_for_family(device, l, f, plan, why);
    tiles sizes;
    preset_tiles(f, &device->target, l, 0, &sizes);
    TRY(parse_tiles(options->tiles, &sizes, why));
    return plan_for_tiles(device, l, f, &sizes, plan, why);
}

static clattn_status plan_best(clattn_device *device, const layer *l, clattn_plan **plan, clattn_error *why) {
    clattn_status status = CLATTN_UNSUPPORTED;
    for (int n = 0; status != CLATTN_OK && automatic_family(&device->target, l, n); n++) {
        const family *f = automatic_family(&device->target, l, n);
        if (status != CLATTN_UNSUPPORTED)
            log_line(&device->log, CLATTN_LOG_WARNING, "%s; falling back to kernel %s", why->message,
                     f->name);
        status = plan_for_family(device, l, f, plan, why);
    }
    return status;
}

static clattn_status choose_plan(clattn_device *device, const layer *l, const clattn_plan_options *options,
                                 clattn_plan **plan, clattn_error *why) {
    if (options->backend && (options->kernel || options->tiles))
        return INVALID(why, "backend is given beside kernel or tiles: give only one");
    if (options->tiles && !options->kernel)
        return INVALID(why, "tiles is given without the kernel that it is for");
    if (options->backend)
        return plan_for_backend(device, l, options->backend, plan, why);
    return options->kernel ? plan_by_name(device, l, options, plan, why) : plan_best(device, l, plan, why);
}

clattn_status clattn_plan_create(clattn_device *device, const clattn_plan_options *options,
                                 clattn_plan **plan, clattn_error *error) {
    REQUIRE(plan, error);
    *plan = NULL;
    REQUIRE(device, error);
    REQUIRE(options, error);
    clattn_plan_options own;
    layer l;
    TRY(read_sized("options", options, &own, sizeof own, error));
    TRY(describe_layer(&own, &l, error));

    /* Attempts that fail must not touch the caller's error if a later one succeeds. */
    clattn_error why = {0};
    const clattn_status status = choose_plan(device, &l, &own, plan, &why);
    if (status != CLATTN_OK)
        return FAIL(error, status, "%s", why.message);
    char text[TILES_TEXT_BYTES];
    format_tiles(&(*plan)->recipe.tiles, text);
    log_line(&device->log, CLATTN_LOG_INFO, "kernel: %s%s %s", (*plan)->recipe.name,
             (*plan)->recipe.emulated ? " (emulated)" : "", text);
    return CLATTN_OK;
}

void clattn_plan_release(clattn_plan *plan) {
    if (!plan)
        return;
    if (plan->kernel)
        clReleaseKernel(plan->kernel);
    if (plan->program)
        clReleaseProgram(plan->program);
    pthread_mutex_destroy(&plan->lock);
    clattn_device_release(plan->device);
    free(plan);
}

clattn_status clattn_plan_describe(const clattn_plan *plan, clattn_plan_info *info, clattn_error *error) {
    REQUIRE(plan, error);
    REQUIRE(info, error);
    const recipe *r = &plan->recipe;
    clattn_plan_info own = {.tile_rows = r->tiles.size[TILE_ROWS],
                            .tile_keys = (int32_t)greater(r->tiles.size[TILE_KEYS], 1),
                            .emulated = r->emulated,
                            .tuned = plan->tuned,
                            .cached = plan->cached};
    append_text(own.kernel, sizeof own.kernel, "%s", r->name);
    format_tiles(&r->tiles, own.tiles);
    return write_sized("info", info, &own, sizeof own, error);
}
