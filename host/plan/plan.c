/* A plan's life: building it for given tiles, describing it, releasing it. */
#include "host/plan/plan.h"

#include <stdlib.h>
#include <string.h>

#include "host/check/first_use.h"
#include "host/core/sized.h"
#include "host/core/text.h"
#include "host/runtime/device.h"

static clattn_status load_small_kernel(const clattn_device *device, clattn_plan *plan, const layer *l,
                                       small_source from, program *p, small_kernel *k, clattn_error *error) {
    TRY(obtain_program(device, &k->recipe, p, error));
    TRY(create_kernel(device, p, from.name, &k->kernel, error));
    TRY(check_group_limit(device, &k->recipe, p, error));
    if (!from.check)
        remember_unchecked(device, &k->recipe, p);
    if (!from.check || p->checked)
        return CLATTN_OK;
    clattn_error why;
    return remember_check(device, &k->recipe, p, from.check(plan, l, k, &why), &why, error);
}

clattn_status build_small_kernel(const clattn_device *device, clattn_plan *plan, const layer *l,
                                 small_source from, small_kernel *k, clattn_error *error) {
    for (target t = device->target;;) {
        *k = (small_kernel){make_plain_recipe(from.name, from.source, &t, l), NULL};
        program p;
        clattn_error why;
        const clattn_status status = load_small_kernel(device, plan, l, from, &p, k, &why);
        if (p.handle)
            clReleaseProgram(p.handle);
        if (status == CLATTN_OK)
            return CLATTN_OK;
        if (k->kernel)
            clReleaseKernel(k->kernel);
        k->kernel = NULL;
        if (p.group_limit >= k->recipe.items)
            return FAIL(error, status, "%s", why.message);
        t.info.max_group_size = p.group_limit;
    }
}

static clattn_status load_kernels(clattn_plan *plan, clattn_error *error) {
    const recipe *r = &plan->recipe;
    program *p = &plan->program;
    TRY(obtain_program(plan->device, r, p, error));
    for (int role = 0; role < KERNEL_ROLE_COUNT; role++)
        if (r->kernels[role])
            TRY(create_kernel(plan->device, p, r->kernels[role], &plan->kernels[role], error));
    TRY(check_group_limit(plan->device, r, p, error));
    if (plan->backend)
        remember_unchecked(plan->device, r, p);
    if (plan->backend || p->checked)
        return CLATTN_OK;
    clattn_error why;
    return remember_check(plan->device, r, p, check_at_first_use(plan, &why), &why, error);
}

/* `draft` has the device, the layer, the recipe, and the family or the backend. */
static clattn_status complete_plan(const clattn_plan *draft, int *group_limit, clattn_plan **plan,
                                   clattn_error *error) {
    clattn_plan *created = malloc(sizeof *created);
    if (!created)
        return NO_MEMORY(error);
    *created = *draft;
    created->references = 1;
    os_mutex_init(&created->lock);
    created->backward = draft->family && draft->family->differentiates ? created : NULL;
    retain_device(created->device);
    const char *mask_fn = draft->layer.mask_fn;
    created->layer.mask_fn = created->recipe.mask_fn = mask_fn ? strdup(mask_fn) : NULL;
    const clattn_status status =
        mask_fn && !created->layer.mask_fn ? NO_MEMORY(error) : load_kernels(created, error);
    if (group_limit && status == CLATTN_UNSUPPORTED && created->program.group_limit < draft->recipe.items)
        *group_limit = created->program.group_limit;
    if (status == CLATTN_OK)
        *plan = created;
    else
        clattn_plan_release(created);
    return status;
}

clattn_status plan_for_tiles(clattn_device *device, const layer *l, const family *f, const tiles *sizes,
                             int *group_limit, clattn_plan **plan, clattn_error *error) {
    clattn_plan draft = {.device = device,
                         .layer = *l,
                         .family = f,
                         .group_limit = group_limit ? *group_limit : device->target.info.max_group_size};
    TRY(make_recipe(f, &device->target, l, sizes, &draft.recipe, error));
    return complete_plan(&draft, group_limit, plan, error);
}

clattn_status plan_for_backend(clattn_device *device, const layer *l, const clattn_backend *backend,
                               clattn_plan **plan, clattn_error *error) {
    if (strcmp(backend->version, VERSION_TEXT) != 0)
        return FAIL(error, CLATTN_UNSUPPORTED, "backend is of clattn %s, but this library is " VERSION_TEXT,
                    backend->version);
    const clattn_plan draft = {.device = device,
                               .layer = *l,
                               .backend = backend,
                               .recipe =
                                   make_plain_recipe(backend->name, backend->source, &device->target, l)};
    return complete_plan(&draft, NULL, plan, error);
}

clattn_plan *retain_plan(clattn_plan *plan) {
    atomic_add(&plan->references, 1);
    return plan;
}

static void release_kernels(const cl_kernel *kernels, size_t count) {
    for (size_t n = 0; n < count; n++)
        if (kernels[n])
            clReleaseKernel(kernels[n]);
}

static void destroy_plan(clattn_plan *plan) {
    const cl_kernel small[] = {plan->merge.kernel, plan->weights.kernel, plan->drafts.kernel};
    release_kernels(small, LENGTH_OF(small));
    release_kernels(plan->kernels, KERNEL_ROLE_COUNT);
    if (plan->program.handle)
        clReleaseProgram(plan->program.handle);
    os_mutex_destroy(&plan->lock);
    clattn_device_release(plan->device);
    free((char *)plan->layer.mask_fn);
    free(plan);
}

void clattn_plan_release(clattn_plan *plan) {
    if (!plan || atomic_add(&plan->references, -1) > 1)
        return;
    if (plan->decode)
        destroy_plan(plan->decode);
    if (plan->backward && plan->backward != plan)
        destroy_plan(plan->backward);
    destroy_plan(plan);
}

const clattn_plan *kernel_of_kind(const clattn_plan *plan, clattn_kernel_kind kind) {
    return kind == CLATTN_DECODE_KERNEL     ? plan->decode
           : kind == CLATTN_BACKWARD_KERNEL ? plan->backward
                                            : plan;
}

clattn_status clattn_plan_describe(const clattn_plan *plan, clattn_kernel_kind kind, clattn_plan_info *info,
                                   clattn_error *error) {
    REQUIRE(plan, error);
    REQUIRE(info, error);
    if ((unsigned)kind >= KERNEL_KIND_COUNT)
        return INVALID(error, "kind is %d, which is no clattn_kernel_kind", (int)kind);
    const clattn_plan *part = kernel_of_kind(plan, kind);
    clattn_plan_info own = {0};
    if (part) {
        const recipe *r = &part->recipe;
        own = (clattn_plan_info){.tile_rows = r->tiles.size[TILE_ROWS],
                                 .tile_keys = (int32_t)greater(r->tiles.size[TILE_KEYS], 1),
                                 .max_queries = kind == CLATTN_DECODE_KERNEL ? r->few : CLATTN_MAX_LENGTH,
                                 .emulated = r->emulated,
                                 .tuned = part->tuned,
                                 .cached = part->program.cached};
        append_text(own.kernel, sizeof own.kernel, "%s", r->name);
        format_tiles(&r->given_tiles, own.tiles);
    }
    return write_sized("info", info, &own, sizeof own, error);
}
