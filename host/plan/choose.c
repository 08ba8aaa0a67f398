#include "host/plan/choose.h"

#include <string.h>

#include "host/families/backward.h"
#include "host/plan/compile.h"
#include "host/runtime/tuning_file.h"

static bool tuned_tiles(const clattn_device *device, const layer *l, const family *f, tiles *sizes) {
    const target *t = &device->target;
    tiles given = blank_tiles(f, t, l);
    if (!load_tuned_tiles(device, f->name, l, &given))
        return false;
    *sizes = complete_tiles(f, t, l, given);
    /* They may have been found for more heads to a key, and be valid only with that many rows. */
    recipe r;
    if (f->by_head_ratio && make_recipe(f, t, l, sizes, &r, NULL) != CLATTN_OK)
        f->fit(f, t, l, sizes);
    return true;
}

/* Tries the tuned sizes, then the built-in ones in their order. */
static clattn_status choose_tiles(clattn_device *device, const layer *l, const family *f, compiled_kernel **k,
                                  clattn_error *why) {
    tiles sizes, tried = {0};
    if (tuned_tiles(device, l, f, &sizes)) {
        const clattn_status status = compile_tiles(device, l, f, &sizes, NULL, k, why);
        if (status == CLATTN_OK)
            (*k)->tuned = true;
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
        status = compile_tiles(device, l, f, &sizes, &t.info.max_group_size, k, why);
        tried = sizes;
    }
    return status;
}

/* `text` has the sizes that the caller asks for, or is NULL. */
static clattn_status compile_as_asked(clattn_device *device, const layer *l, const family *f,
                                      const char *text, compiled_kernel **k, clattn_error *why) {
    TRY(check_family(f, &device->target, l, why));
    if (!text)
        return choose_tiles(device, l, f, k, why);
    tiles given = blank_tiles(f, &device->target, l);
    clattn_error cause;
    const clattn_status parsed = parse_tiles(text, &given, &cause);
    const tiles sizes = complete_tiles(f, &device->target, l, given);
    recipe r;
    /* Both messages start with the word "tiles". */
    if (parsed != CLATTN_OK ||
        make_recipe(f, &device->target, l, &sizes, &r, &cause) == CLATTN_INVALID_ARGUMENT)
        return INVALID(why, "%s%s", f->differentiates ? "backward_" : "", cause.message);
    return compile_tiles(device, l, f, &sizes, NULL, k, why);
}

static clattn_status choose_family(clattn_device *device, const layer *l, bool decodes, compiled_kernel **k,
                                   clattn_error *why) {
    clattn_status status = CLATTN_UNSUPPORTED;
    for (int n = 0; worth_another_try(status) && automatic_family(&device->target, l, decodes, n); n++) {
        const family *f = automatic_family(&device->target, l, decodes, n);
        if (status != CLATTN_UNSUPPORTED)
            log_line(&device->log, CLATTN_LOG_WARNING, "%s; falling back to kernel %s", why->message,
                     f->name);
        status = choose_tiles(device, l, f, k, why);
    }
    return status;
}

/* One that fails to compile, or its check, is reported where it does. */
static void log_unused_matrix_unit(const clattn_device *device, const layer *l, const family *of_each_unit) {
    const target *t = &device->target;
    for (const family *f = of_each_unit; f < of_each_unit + mma_family_count; f++) {
        const char *objection = f->objection(t, l),
                   *why = !objection && f->drawback ? f->drawback(l) : objection;
        if (why && f->suits(f, t))
            log_line(&device->log, CLATTN_LOG_INFO, "not using the matrix unit: kernel %s %s", f->name, why);
    }
}

static clattn_status choose_forward(clattn_device *device, const layer *l, const clattn_plan_options *options,
                                    compiled_kernel **k, clattn_error *why) {
    if (options->backend && (options->kernel || options->tiles))
        return INVALID(why, "backend is given beside kernel or tiles: give only one");
    if (options->tiles && !options->kernel)
        return INVALID(why, "tiles is given without the kernel that it is for");
    if (options->backend && options->decode_kernel)
        return INVALID(why, "backend is given beside decode_kernel: give only one");
    if (options->decode_kernel)
        TRY(require_feature(l, CLATTN_WITH_DECODE, "decode_kernel", why));
    if (options->backward_tiles)
        TRY(require_feature(l, CLATTN_WITH_BACKWARD, "backward_tiles", why));
    if (options->backend)
        return compile_backend(device, l, options->backend, k, why);
    if (!options->kernel) {
        log_unused_matrix_unit(device, l, mma_families);
        return choose_family(device, l, false, k, why);
    }
    const family *f = NULL;
    TRY(find_family(options->kernel, &device->target, &f, why));
    if (f->decodes && options->decode_kernel)
        return INVALID(why, "kernel %s decodes, so decode_kernel cannot be given beside it", f->name);
    return compile_as_asked(device, l, f, options->tiles, k, why);
}

/* A faulty expression would fail every kernel in turn, and look like the driver's fault. */
static clattn_status check_mask_fn(const kernel_set *set, clattn_error *why) {
    compiled_kernel *pairs = NULL;
    clattn_error cause;
    const clattn_status status = compile_pairs(set, &pairs, &cause);
    if (status == CLATTN_BUILD_FAILED)
        return INVALID(why, "mask_fn does not compile:%s", strchr(cause.message, ':') + 1);
    if (status != CLATTN_OK)
        return FAIL(why, status, "%s", cause.message);
    release_kernel(pairs);
    return CLATTN_OK;
}

static void log_choice(const compiled_kernel *k) {
    char text[TILES_TEXT_BYTES];
    format_tiles(&k->recipe.tiles, text);
    log_line(&k->device->log, CLATTN_LOG_INFO, "kernel: %s%s %s", k->recipe.name,
             k->recipe.emulated ? " (emulated)" : "", text);
}

/* decode:gpu reads the keys again for each query, so it keeps only the sequences that have one. */
static clattn_status add_decode_tiled(kernel_set *set, clattn_error *why) {
    compiled_kernel *k = NULL;
    const clattn_status status = choose_tiles(set->device, &set->layer, &decode_tiled_family, &k, why);
    if (status == CLATTN_OK) {
        log_choice(k);
        set->one_query = set->decode;
        set->one_query->recipe.few = 1;
        set->decode = k;
    }
    return status;
}

static clattn_status add_decode(kernel_set *set, clattn_error *why) {
    if (!automatic_family(&set->device->target, &set->layer, true, 0))
        return CLATTN_OK;
    log_unused_matrix_unit(set->device, &set->layer, decode_mma_families);
    clattn_status status = choose_family(set->device, &set->layer, true, &set->decode, why);
    if (status == CLATTN_OK)
        log_choice(set->decode);
    if (status == CLATTN_OK && set->decode->family == &decode_gpu_family)
        status = add_decode_tiled(set, why);
    if (!worth_another_try(status))
        return status;
    log_line(&set->device->log, CLATTN_LOG_WARNING, "%s; kernel %s will decode too", why->message,
             (set->decode ? set->decode : set->forward)->recipe.name);
    return CLATTN_OK;
}

static clattn_status add_named_decode(kernel_set *set, const char *name, clattn_error *why) {
    const family *f = NULL;
    TRY(find_family(name, &set->device->target, &f, why));
    if (!f->decodes)
        return INVALID(why, "decode_kernel is '%s', which is not a decode kernel", name);
    TRY(compile_as_asked(set->device, &set->layer, f, NULL, &set->decode, why));
    log_choice(set->decode);
    return CLATTN_OK;
}

/* Sizes that backward:gpu has select it, whatever the forward kernel. */
static bool is_for_backward_gpu(const target *t, const layer *l, const char *text) {
    tiles sizes;
    return text && preset_tiles(&backward_gpu_family, t, l, 0, &sizes) &&
           parse_tiles(text, &sizes, NULL) == CLATTN_OK;
}

/* Only a matrix unit's kernel has another to fall back to. */
static clattn_status choose_backward(clattn_device *device, const layer *l, const family *f, const char *text,
                                     compiled_kernel **k, clattn_error *why) {
    if (f->variant && is_for_backward_gpu(&device->target, l, text))
        f = &backward_gpu_family;
    const clattn_status status = compile_as_asked(device, l, f, text, k, why);
    if (!f->variant || text || !worth_another_try(status))
        return status;
    if (status == CLATTN_UNSUPPORTED)
        log_line(&device->log, CLATTN_LOG_INFO, "not using the matrix unit: %s", why->message);
    else
        log_line(&device->log, CLATTN_LOG_WARNING, "%s; falling back to kernel %s", why->message,
                 backward_gpu_family.name);
    return compile_as_asked(device, l, &backward_gpu_family, NULL, k, why);
}

static clattn_status add_backward(kernel_set *set, const clattn_plan_options *options, clattn_error *why) {
    layer l = set->layer;
    l.features &= ~(uint32_t)(CLATTN_WITH_PAGES | CLATTN_WITH_RING);
    const family *f = backward_family(&set->device->target, set->forward->family);
    TRY(choose_backward(set->device, &l, f, options->backward_tiles, &set->backward, why));
    log_choice(set->backward);
    return l.features & CLATTN_WITH_DBIAS ? compile_dbias(set, why) : CLATTN_OK;
}

clattn_status choose_kernels(kernel_set *set, const clattn_plan_options *options, clattn_error *why) {
    const layer *l = &set->layer;
    if (l->mask_fn)
        TRY(check_mask_fn(set, why));
    TRY(choose_forward(set->device, l, options, &set->forward, why));
    log_choice(set->forward);
    TRY(compile_small_kernels(set, why)); /* while their checks have only one kernel to run beside */
    if (options->decode_kernel)
        TRY(add_named_decode(set, options->decode_kernel, why));
    else if (l->features & CLATTN_WITH_DECODE && !options->kernel && !options->backend)
        TRY(add_decode(set, why));
    return l->features & CLATTN_WITH_BACKWARD ? add_backward(set, options, why) : CLATTN_OK;
}
