#include "host/plan/compile.h"

#include <string.h>

#include "host/check/first_use.h"

static clattn_status check_at_first_use(compiled_kernel *k, kernel_check check, const kernel_set *beside,
                                        clattn_error *error) {
    if (!check)
        remember_unchecked(k->device, &k->recipe, &k->program);
    if (!check || k->program.checked)
        return CLATTN_OK;
    clattn_error why;
    return remember_check(k->device, &k->recipe, &k->program, check(k, beside, &why), &why, error);
}

/* `check` may be NULL. `group_limit` is as for compile_tiles. */
static clattn_status compile(const compiled_kernel *draft, kernel_check check, const kernel_set *beside,
                             int *group_limit, compiled_kernel **kernel, clattn_error *error) {
    compiled_kernel *k = NULL;
    clattn_status status = load_kernel(draft, &k, error);
    if (group_limit && status == CLATTN_UNSUPPORTED && k->program.group_limit < k->recipe.items)
        *group_limit = k->program.group_limit;
    if (status == CLATTN_OK && !k->device->compiles_nothing)
        status = check_at_first_use(k, check, beside, error);
    if (status == CLATTN_OK)
        *kernel = k;
    else
        release_kernel(k);
    return status;
}

clattn_status compile_tiles(clattn_device *device, const layer *l, const family *f, const tiles *sizes,
                            int *group_limit, compiled_kernel **kernel, clattn_error *error) {
    compiled_kernel draft = {.device = device,
                             .layer = *l,
                             .family = f,
                             .group_limit = group_limit ? *group_limit : device->target.info.max_group_size};
    TRY(make_recipe(f, &device->target, l, sizes, &draft.recipe, error));
    return compile(&draft, check_attention, NULL, group_limit, kernel, error);
}

clattn_status compile_backend(clattn_device *device, const layer *l, const clattn_backend *backend,
                              compiled_kernel **kernel, clattn_error *error) {
    if (strcmp(backend->version, BACKEND_VERSION) != 0)
        return FAIL(error, CLATTN_UNSUPPORTED,
                    "backend is of clattn %s, but this library is " BACKEND_VERSION, backend->version);
    const plain_kernel steps = {backend->name, backend->source, SIGNATURE(GRADIENT_TENSORS), 0};
    const compiled_kernel draft = {.device = device,
                                   .layer = *l,
                                   .backend = backend,
                                   .recipe = make_plain_recipe(&steps, &device->target, l)};
    return compile(&draft, NULL, NULL, NULL, kernel, error);
}

/* Tries again with fewer work-items for as long as the driver asks for that. */
static clattn_status compile_small(const kernel_set *set, const layer *l, const plain_kernel *small,
                                   kernel_check check, compiled_kernel **kernel, clattn_error *error) {
    for (target t = set->device->target;;) {
        compiled_kernel draft = {
            .device = set->device, .layer = *l, .recipe = make_plain_recipe(small, &t, l)};
        draft.recipe.kernels[SMALL_KERNEL_ENTRY] = small->name;
        clattn_error why;
        const clattn_status status = compile(&draft, check, set, &t.info.max_group_size, kernel, &why);
        if (status == CLATTN_OK)
            return CLATTN_OK;
        if (t.info.max_group_size >= draft.recipe.items)
            return FAIL(error, status, "%s", why.message);
    }
}

clattn_status compile_small_kernels(kernel_set *set, clattn_error *error) {
    const layer *l = &set->layer;
    const layer outputs = {.head_dim = l->value_dim, .value_dim = l->value_dim, .type = l->type};
    if (l->features & CLATTN_WITH_MERGE)
        TRY(compile_small(set, &outputs, &merge_kernel, check_merge, &set->merge, error));
    if (l->features & CLATTN_WITH_DRAFTS)
        TRY(compile_small(set, l, &drafts_kernel, check_drafts, &set->drafts, error));
    if (l->features & CLATTN_WITH_WEIGHTS)
        TRY(compile_small(set, l, &weights_kernel, check_weights, &set->weights, error));
    return CLATTN_OK;
}

clattn_status compile_dbias(kernel_set *set, clattn_error *error) {
    return compile_small(set, &set->backward->layer, &dbias_kernel, check_dbias, &set->dbias, error);
}

clattn_status compile_pairs(const kernel_set *set, compiled_kernel **kernel, clattn_error *error) {
    return compile_small(set, &set->layer, &pairs_kernel, NULL, kernel, error);
}

clattn_status compile_append(const kernel_set *set, clattn_type input_type, compiled_kernel **kernel,
                             clattn_error *error) {
    const layer *l = &set->layer;
    const layer stored = {.head_dim = l->head_dim,
                          .value_dim = l->value_dim,
                          .type = input_type,
                          .k_type = l->k_type,
                          .v_type = l->v_type,
                          .features = CLATTN_WITH_RING};
    return compile_small(set, &stored, &append_kernel, check_append, kernel, error);
}
