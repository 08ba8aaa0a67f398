#include "host/plan/plan.h"

#include <stdlib.h>
#include <string.h>

#include "host/core/text.h"
#include "host/plan/choose.h"

clattn_status create_plan(clattn_device *device, const clattn_plan_options *options, clattn_plan **plan,
                          clattn_error *error) {
    layer l;
    TRY(describe_layer(options, &l, error));
    clattn_plan *created = malloc(sizeof *created);
    if (!created)
        return NO_MEMORY(error);
    retain_device(device);
    *created = (clattn_plan){.references = 1, .set = {.device = device, .layer = l}};
    created->set.layer.mask_fn = l.mask_fn ? strdup(l.mask_fn) : NULL;

    /* Attempts that fail must not touch the caller's error if a later one succeeds. */
    clattn_error why = {0};
    const clattn_status status = l.mask_fn && !created->set.layer.mask_fn
                                     ? NO_MEMORY(&why)
                                     : choose_kernels(&created->set, options, &why);
    if (status != CLATTN_OK) {
        release_plan(created);
        return FAIL(error, status, "%s", why.message);
    }
    *plan = created;
    return CLATTN_OK;
}

clattn_plan *retain_plan(clattn_plan *plan) {
    atomic_add(&plan->references, 1);
    return plan;
}

static void release_kernels(const kernel_set *set) {
    compiled_kernel *const kernels[] = {set->forward, set->decode,  set->one_query, set->backward,
                                        set->merge,   set->weights, set->drafts,    set->dbias};
    for (size_t n = 0; n < LENGTH_OF(kernels); n++)
        release_kernel(kernels[n]);
}

void release_plan(clattn_plan *plan) {
    if (atomic_add(&plan->references, -1) > 1)
        return;
    const kernel_set *set = &plan->set;
    release_kernels(set);
    release_device(set->device);
    free((char *)set->layer.mask_fn);
    free(plan);
}

const compiled_kernel *kernel_of_kind(const kernel_set *set, clattn_kernel_kind kind) {
    const compiled_kernel *const kernels[KERNEL_KIND_COUNT] = {[CLATTN_FORWARD_KERNEL] = set->forward,
                                                               [CLATTN_DECODE_KERNEL] = set->decode,
                                                               [CLATTN_BACKWARD_KERNEL] = set->backward,
                                                               [CLATTN_ONE_QUERY_KERNEL] = set->one_query};
    return kernels[kind];
}

clattn_plan_info describe_kernel(const kernel_set *set, clattn_kernel_kind kind) {
    const compiled_kernel *k = kernel_of_kind(set, kind);
    if (!k)
        return (clattn_plan_info){0};
    const recipe *r = &k->recipe;
    const bool decodes = kind == CLATTN_DECODE_KERNEL || kind == CLATTN_ONE_QUERY_KERNEL;
    clattn_plan_info info = {.tile_rows = r->tiles.size[TILE_ROWS],
                             .tile_keys = (int32_t)greater(r->tiles.size[TILE_KEYS], 1),
                             .max_queries = decodes ? r->few : CLATTN_MAX_LENGTH,
                             .emulated = r->emulated,
                             .tuned = k->tuned,
                             .cached = k->program.cached};
    append_text(info.kernel, sizeof info.kernel, "%s", r->name);
    format_tiles(&r->given_tiles, info.tiles);
    return info;
}

clattn_status rehearse_plan(const clattn_device *device, const clattn_plan_options *options,
                            clattn_kernel_kind kind, clattn_plan_info *info, clattn_error *error) {
    clattn_device stand_in = {.target = device->target,
                              .cache_dir = device->cache_dir,
                              .keeps_no_binaries = device->keeps_no_binaries,
                              .compiles_nothing = true};
    kernel_set set = {.device = &stand_in};
    TRY(describe_layer(options, &set.layer, error));
    clattn_error why = {0};
    const clattn_status status = choose_kernels(&set, options, &why);
    if (status == CLATTN_OK)
        *info = describe_kernel(&set, kind);
    release_kernels(&set);
    return status == CLATTN_OK ? CLATTN_OK : FAIL(error, status, "%s", why.message);
}
