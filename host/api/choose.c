/* Which kernel and which tiles a plan gets, and what it falls back to. */
#include <string.h>

#include "host/api/plan.h"
#include "host/core/sized.h"
#include "host/runtime/device.h"
#include "host/runtime/tuning_file.h"

extern const char pairs_source[], merge_source[];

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

static clattn_status plan_best(clattn_device *device, const layer *l, bool decodes, clattn_plan **plan,
                               clattn_error *why) {
    clattn_status status = CLATTN_UNSUPPORTED;
    for (int n = 0; status != CLATTN_OK && automatic_family(&device->target, l, decodes, n); n++) {
        const family *f = automatic_family(&device->target, l, decodes, n);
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
    return options->kernel ? plan_by_name(device, l, options, plan, why)
                           : plan_best(device, l, false, plan, why);
}

/* A faulty expression would fail every kernel in turn, and look like the driver's fault. */
static clattn_status check_mask_fn(const clattn_device *device, const layer *l, clattn_error *why) {
    small_kernel pairs;
    clattn_error cause;
    const clattn_status status = build_small_kernel(device, l, "pairs", pairs_source, &pairs, &cause);
    if (status == CLATTN_BUILD_FAILED)
        return INVALID(why, "mask_fn does not compile:%s", strchr(cause.message, ':') + 1);
    if (status != CLATTN_OK)
        return FAIL(why, status, "%s", cause.message);
    clReleaseKernel(pairs.kernel);
    return CLATTN_OK;
}

static void log_choice(const clattn_plan *plan) {
    char text[TILES_TEXT_BYTES];
    format_tiles(&plan->recipe.tiles, text);
    log_line(&plan->device->log, CLATTN_LOG_INFO, "kernel: %s%s %s", plan->recipe.name,
             plan->recipe.emulated ? " (emulated)" : "", text);
}

static clattn_status assemble_plan(clattn_device *device, const layer *l, const clattn_plan_options *options,
                                   clattn_plan **plan, clattn_error *why) {
    if (l->mask_fn)
        TRY(check_mask_fn(device, l, why));
    TRY(choose_plan(device, l, options, plan, why));
    log_choice(*plan);
    if (l->features & CLATTN_WITH_DECODE && !options->kernel && !options->backend) {
        if (plan_best(device, l, true, &(*plan)->decode, why) == CLATTN_OK)
            log_choice((*plan)->decode);
        else
            log_line(&device->log, CLATTN_LOG_WARNING, "%s; kernel %s will decode too", why->message,
                     (*plan)->recipe.name);
    }
    const layer outputs = {.head_dim = l->value_dim, .value_dim = l->value_dim, .type = l->type};
    return l->features & CLATTN_WITH_MERGE
               ? build_small_kernel(device, &outputs, "merge", merge_source, &(*plan)->merge, why)
               : CLATTN_OK;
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
    const clattn_status status = assemble_plan(device, &l, &own, plan, &why);
    if (status == CLATTN_OK)
        return CLATTN_OK;
    clattn_plan_release(*plan);
    *plan = NULL;
    return FAIL(error, status, "%s", why.message);
}
