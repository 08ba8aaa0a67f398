#include "host/ops/forward.h"

#include "host/args/describe.h"
#include "host/ops/block_mask.h"
#include "host/runtime/buffer.h"

static bool is_empty(const call *c) {
    return c->args.batch == 0 || c->args.q_len == 0;
}

/* A kernel that attends, and the most queries of a sequence that it is given. */
typedef struct tier {
    compiled_kernel *kernel;
    int most;
} tier;

enum { MOST_TIERS = 3 };

/* The kernels that may have work in this call, from many queries to few. Returns how many there are. */
static int list_tiers(const kernel_set *set, const call *c, tier *tiers) {
    const tier all[MOST_TIERS] = {{set->forward, CLATTN_MAX_LENGTH},
                                  {set->decode, set->decode ? set->decode->recipe.few : 0},
                                  {set->one_query, 1}};
    int count = 0;
    for (int n = 0; n < MOST_TIERS && all[n].kernel; n++) {
        if (c->args.q_len <= all[n].most)
            count = 0;
        if (count == 0 || has_query_lengths(c))
            tiers[count++] = all[n];
    }
    return count;
}

/* The kernels use it in turn. One that has no work counts too, so a mixed batch's size also serves decoding.
 */
static uint64_t split_kv_bytes(const kernel_set *set, const call *c) {
    const compiled_kernel *const kernels[] = {set->forward, set->decode, set->one_query};
    uint64_t most = 0;
    for (size_t n = 0; n < LENGTH_OF(kernels) && kernels[n]; n++) {
        const uint64_t bytes = partial_bytes(&kernels[n]->recipe, &set->device->target, &set->layer, c);
        most = MAX_OF(most, bytes);
    }
    return most;
}

uint64_t forward_workspace(const kernel_set *set, const call *c) {
    const compiled_kernel *k = set->forward;
    if (is_empty(c))
        return 0;
    if (k->backend)
        return k->backend->workspace_bytes(&set->layer, &c->args);
    const uint64_t legs = needs_forward_kernel(set, c)
                              ? attention_pause_bytes(&k->recipe, &set->device->target, &set->layer, c)
                              : 0;
    return MAX_OF(legs, split_kv_bytes(set, c));
}

/* A program may have a workspace for decoding alone, or none. Its launches are then merely long. */
static clattn_status offer_workspace(const kernel_set *set, call *c, cl_mem buffer, clattn_error *error) {
    const uint64_t wanted = forward_workspace(set, c);
    const bool is_needed = !wanted || set->forward->backend || set->device->target.loop_limit;
    const uint64_t least = is_needed ? wanted : split_kv_bytes(set, c);
    size_t size = 0;
    if (buffer && least < wanted)
        TRY(measure_buffer(buffer, &size, error));
    set_workspace(c, buffer, size >= wanted ? wanted : least);
    return CLATTN_OK;
}

static clattn_status enqueue_kernel(const kernel_set *set, compiled_kernel *k, chain *ch, const call *c,
                                    call_share share, clattn_error *error) {
    const target *t = &set->device->target;
    schedule attending, combining;
    TRY(schedule_attention(&k->recipe, t, &set->layer, c, share, &attending, error));
    do {
        TRY(launch_kernel(k, KERNEL_ATTEND, ch, c, &attending, error));
        if (attending.grid.splits == 1 || k->recipe.combines)
            continue;
        TRY(schedule_combining(&k->recipe, t, c, &attending, &combining, error));
        TRY(launch_kernel(k, KERNEL_COMBINE, ch, c, &combining, error));
    } while (next_round(c, &attending));
    return CLATTN_OK;
}

static clattn_status enqueue_softmax(const kernel_set *set, chain *ch, const call *c, clattn_error *error) {
    compiled_kernel *k = set->forward;
    if (k->backend)
        return k->backend->enqueue(k->program.handle, &set->layer, ch, c, error);
    tier tiers[MOST_TIERS];
    const int count = list_tiers(set, c, tiers);
    for (int n = 0; n < count; n++) {
        const call_share share = {.most = (short)(n > 0 ? tiers[n].most : 0),
                                  .leaves = (short)(n + 1 < count ? tiers[n + 1].most : 0)};
        TRY(enqueue_kernel(set, tiers[n].kernel, ch, c, share, error));
    }
    return CLATTN_OK;
}

clattn_status enqueue_forward(void *owner, chain *ch, const call *c, clattn_error *error) {
    const kernel_set *set = owner;
    if (is_empty(c))
        return CLATTN_OK;
    TRY(enqueue_softmax(set, ch, c, error));
    if (c->args.draft_steps)
        TRY(launch_small(set->drafts, ch, c, rows_from_lse(&set->drafts->recipe, &set->layer, c), error));
    return has_operand(c, OPERAND_WEIGHTS) ? launch_over_rows(set->weights, ch, c, error) : CLATTN_OK;
}

clattn_status run_forward(kernel_set *set, const clattn_args *args, const clattn_launch *launch,
                          clattn_error *error) {
    call c;
    TRY(describe_call(&set->layer, args, &c, error));
    size_block_mask(set, &c, false);
    TRY(offer_workspace(set, &c, launch->workspace, error));
    return submit(set->device, enqueue_forward, set, &c, launch, error);
}

clattn_status run_forward_from_host(kernel_set *set, const clattn_args *args, clattn_error *error) {
    call c;
    TRY(describe_call(&set->layer, args, &c, error));
    set_workspace(&c, NULL, forward_workspace(set, &c));
    return submit_with_block_mask(set, enqueue_forward, &c, error);
}
