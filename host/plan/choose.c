/* Which kernel and which tiles a plan gets, and what it falls back to. */
#include <string.h>

#include "host/check/first_use.h"
#include "host/core/sized.h"
#include "host/families/backward.h"
#include "host/runtime/device.h"
#include "host/runtime/tuning_file.h"

extern const char plain_pairs_source[], plain_merge_source[], plain_weights_source[], plain_drafts_source[];

static bool tuned_tiles(const clattn_device *device, const layer *l, const family *f, tiles *sizes) {
    const target *t = &device->target;
    preset_tiles(f, t, l, 0, sizes);
    if (!load_tuned_tiles(device, f->name, l, sizes))
        return false;
    /* They may have been found for more heads to a key, and be valid only with that many rows. */
    recipe r;
    if (f->by_head_ratio && make_recipe(f, t, l, sizes, &r, NULL) != CLATTN_OK)
        f->fit(f, t, l, sizes);
    return true;
}

/* Tries the tuned sizes, then the built-in ones in their order. */
static clattn_status plan_for_family(clattn_device *device, const layer *l, const family *f,
                                     clattn_plan **plan, clattn_error *why) {
    tiles sizes, tried = {0};
    if (tuned_tiles(device, l, f, &sizes)) {
        const clattn_status status = plan_for_tiles(device, l, f, &sizes, NULL, plan, why);
        if (status == CLATTN_OK)
            (*plan)->tuned = true;
        if (!worth_another_try(status))
            return status;
        log_line(&device->log, CLATTN_LOG_WARNING, "ignoring the tuned tiles: %s", why->message);
    }
    clattn_status status = CLATTN_UNSUPPORTED;
    target t = device->target;
    for (int n = 0; worth_another_try(status) && preset_tiles(f, &t, l, n, &sizes);) {
        if (memcmp(&sizes, &tried, sizeof sizes) == 0) {
            n++;
            continue;
        }
        if (status != CLATTN_UNSUPPORTED)
            log_line(&device->log, CLATTN_LOG_WARNING, "%s; trying other tiles", why->message);
        /* If this lowers the limit, the same row of sizes comes out smaller the next time round. */
        status = plan_for_tiles(device, l, f, &sizes, &t.info.max_group_size, plan, why);
        tried = sizes;
    }
    return status;
}

/* `text` has the sizes that the caller asks for, or is NULL. */
static clattn_status plan_as_asked(clattn_device *device, const layer *l, const family *f, const char *text,
                                   clattn_plan **plan, clattn_error *why) {
    TRY(check_family(f, &device->target, l, why));
    if (!text)
        return plan_for_family(device, l, f, plan, why);
    tiles sizes;
    preset_tiles(f, &device->target, l, 0, &sizes);
    recipe r;
    clattn_error cause;
    /* Both messages start with the word "tiles". */
    if (parse_tiles(text, &sizes, &cause) != CLATTN_OK ||
        make_recipe(f, &device->target, l, &sizes, &r, &cause) == CLATTN_INVALID_ARGUMENT)
        return INVALID(why, "%s%s", f->differentiates ? "backward_" : "", cause.message);
    return plan_for_tiles(device, l, f, &sizes, NULL, plan, why);
}

static clattn_status plan_best(clattn_device *device, const layer *l, bool decodes, clattn_plan **plan,
                               clattn_error *why) {
    clattn_status status = CLATTN_UNSUPPORTED;
    for (int n = 0; worth_another_try(status) && automatic_family(&device->target, l, decodes, n); n++) {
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
    if (options->backward_tiles)
        TRY(require_feature(l, CLATTN_WITH_BACKWARD, "backward_tiles", why));
    if (options->backend)
        return plan_for_backend(device, l, options->backend, plan, why);
    if (!options->kernel)
        return plan_best(device, l, false, plan, why);
    const family *f = NULL;
    TRY(find_family(options->kernel, &device->target, &f, why));
    return plan_as_asked(device, l, f, options->tiles, plan, why);
}

/* A faulty expression would fail every kernel in turn, and look like the driver's fault. */
static clattn_status check_mask_fn(const clattn_device *device, const layer *l, clattn_error *why) {
    small_kernel pairs;
    clattn_error cause;
    const clattn_status status = build_small_kernel(
        device, NULL, l, (small_source){"pairs", plain_pairs_source, NULL}, &pairs, &cause);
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

static clattn_status add_decode(clattn_plan *plan, clattn_error *why) {
    if (!automatic_family(&plan->device->target, &plan->layer, true, 0))
        return CLATTN_OK;
    const clattn_status status = plan_best(plan->device, &plan->layer, true, &plan->decode, why);
    if (status == CLATTN_OK)
        log_choice(plan->decode);
    if (!worth_another_try(status))
        return status;
    log_line(&plan->device->log, CLATTN_LOG_WARNING, "%s; kernel %s will decode too", why->message,
             plan->recipe.name);
    return CLATTN_OK;
}

static clattn_status add_backward(clattn_plan *plan, const clattn_plan_options *options, clattn_error *why) {
    layer l = plan->layer;
    l.features &= ~(uint32_t)(CLATTN_WITH_PAGES | CLATTN_WITH_RING);
    const family *f = backward_family(&plan->device->target, plan->family);
    TRY(plan_as_asked(plan->device, &l, f, options->backward_tiles, &plan->backward, why));
    log_choice(plan->backward);
    return CLATTN_OK;
}

static clattn_status add_small_kernels(clattn_plan *plan, clattn_error *why) {
    const layer *l = &plan->layer;
    const layer outputs = {.head_dim = l->value_dim, .value_dim = l->value_dim, .type = l->type};
    const small_source merge = {"merge", plain_merge_source, check_merge},
                       drafts = {"drafts", plain_drafts_source, check_drafts},
                       weights = {"weights", plain_weights_source, check_weights};
    if (l->features & CLATTN_WITH_MERGE)
        TRY(build_small_kernel(plan->device, plan, &outputs, merge, &plan->merge, why));
    if (l->features & CLATTN_WITH_DRAFTS)
        TRY(build_small_kernel(plan->device, plan, l, drafts, &plan->drafts, why));
    if (l->features & CLATTN_WITH_WEIGHTS)
        TRY(build_small_kernel(plan->device, plan, l, weights, &plan->weights, why));
    return CLATTN_OK;
}

static clattn_status assemble_plan(clattn_device *device, const layer *l, const clattn_plan_options *options,
                                   clattn_plan **plan, clattn_error *why) {
    if (l->mask_fn)
        TRY(check_mask_fn(device, l, why));
    TRY(choose_plan(device, l, options, plan, why));
    log_choice(*plan);
    TRY(add_small_kernels(*plan, why)); /* while their checks have only one kernel to run beside */
    if (l->features & CLATTN_WITH_DECODE && !options->kernel && !options->backend)
        TRY(add_decode(*plan, why));
    return l->features & CLATTN_WITH_BACKWARD ? add_backward(*plan, options, why) : CLATTN_OK;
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
