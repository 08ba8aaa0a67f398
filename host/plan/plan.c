#include "host/plan/plan.h"

#include <stdlib.h>
#include <string.h>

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

void release_plan(clattn_plan *plan) {
    if (atomic_add(&plan->references, -1) > 1)
        return;
    const kernel_set *set = &plan->set;
    compiled_kernel *const kernels[] = {set->forward, set->decode,  set->one_query, set->backward,
                                        set->merge,   set->weights, set->drafts};
    for (size_t n = 0; n < LENGTH_OF(kernels); n++)
        release_kernel(kernels[n]);
    release_device(set->device);
    free((char *)set->layer.mask_fn);
    free(plan);
}

const compiled_kernel *kernel_of_kind(const clattn_plan *plan, clattn_kernel_kind kind) {
    const compiled_kernel *const kernels[KERNEL_KIND_COUNT] = {[CLATTN_FORWARD_KERNEL] = plan->set.forward,
                                                               [CLATTN_DECODE_KERNEL] = plan->set.decode,
                                                               [CLATTN_BACKWARD_KERNEL] = plan->set.backward,
                                                               [CLATTN_ONE_QUERY_KERNEL] =
                                                                   plan->set.one_query};
    return kernels[kind];
}
