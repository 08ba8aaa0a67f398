#include <clattn/cache.h>

#include <stdlib.h>

#include "host/args/score.h"
#include "host/core/sized.h"
#include "host/core/types.h"
#include "host/ops/kv_cache_copy.h"
#include "host/ops/kv_cache_step.h"
#include "host/plan/compile.h"
#include "host/plan/plan.h"

enum { DEFAULT_STEP = 256, MOST_SEQUENCES = 1 << 20 };

struct clattn_cache {
    clattn_plan *plan; /* held for its kernels */
    kv_cache kv;
};

static clattn_status read_options(const layer *l, const clattn_cache_options *options,
                                  clattn_cache_options *o, clattn_error *error) {
    TRY(read_sized("options", options, o, sizeof *o, error));
    TRY(check_range("batch", o->batch, 1, MOST_SEQUENCES, error));
    TRY(check_range("window", o->window, 0, INT32_MAX, error));
    TRY(check_range("capacity", o->capacity, !o->window, CLATTN_MAX_LENGTH, error));
    TRY(check_range("keep_first", o->keep_first, 0, INT32_MAX, error));
    TRY(check_range("step", o->step, 0, CLATTN_MAX_LENGTH, error));
    TRY(check_range("rollback", o->rollback, 0, CLATTN_MAX_LENGTH, error));
    if (o->window)
        TRY(require_feature(l, CLATTN_WITH_RING, "window", error));
    TRY(describe_stored_scale("k_scale", o->k_scale, l->k_type, &o->k_scale, error));
    TRY(describe_stored_scale("v_scale", o->v_scale, l->v_type, &o->v_scale, error));
    o->capacity = o->capacity ? o->capacity : CLATTN_MAX_LENGTH;
    o->step = o->step ? o->step : (int)lesser(o->window, DEFAULT_STEP);
    o->input_type = o->input_type ? o->input_type : l->type;
    return check_plain_type("input_type", o->input_type, error);
}

clattn_status clattn_cache_create(clattn_plan *plan, const clattn_cache_options *options,
                                  clattn_cache **cache, clattn_error *error) {
    REQUIRE(cache, error);
    *cache = NULL;
    REQUIRE(plan, error);
    REQUIRE(options, error);
    if (plan->set.forward->backend)
        return FAIL(error, CLATTN_UNSUPPORTED,
                    "plan has a backend, but a cache needs one of the fused kernels");
    clattn_cache_options own;
    TRY(read_options(&plan->set.layer, options, &own, error));
    clattn_cache *created = malloc(sizeof *created);
    if (!created)
        return NO_MEMORY(error);
    *created = (clattn_cache){retain_plan(plan), {.set = &plan->set, .options = own}};
    clattn_status status = open_kv_cache(&created->kv, error);
    if (status == CLATTN_OK)
        status = compile_append(&plan->set, own.input_type, &created->kv.append, error);
    if (status == CLATTN_OK)
        *cache = created;
    else
        clattn_cache_release(created);
    return status;
}

void clattn_cache_release(clattn_cache *cache) {
    if (!cache)
        return;
    close_kv_cache(&cache->kv);
    release_plan(cache->plan);
    free(cache);
}

clattn_status clattn_cache_append(clattn_cache *cache, const clattn_args *args, const clattn_launch *launch,
                                  clattn_error *error) {
    REQUIRE(cache, error);
    return submit_step(&cache->kv, args, false, launch, error);
}

clattn_status clattn_cache_attend(clattn_cache *cache, const clattn_args *args, const clattn_launch *launch,
                                  clattn_error *error) {
    REQUIRE(cache, error);
    return submit_step(&cache->kv, args, true, launch, error);
}

clattn_status clattn_cache_append_host(clattn_cache *cache, const clattn_args *args, clattn_error *error) {
    REQUIRE(cache, error);
    return submit_step_from_host(&cache->kv, args, false, error);
}

clattn_status clattn_cache_attend_host(clattn_cache *cache, const clattn_args *args, clattn_error *error) {
    REQUIRE(cache, error);
    return submit_step_from_host(&cache->kv, args, true, error);
}

static clattn_status check_index(const clattn_cache *cache, int32_t sequence_index, clattn_error *error) {
    REQUIRE(cache, error);
    return check_range("sequence_index", sequence_index, 0, cache->kv.options.batch - 1, error);
}

clattn_status clattn_cache_rollback(clattn_cache *cache, int32_t sequence_index, int32_t tokens,
                                    clattn_error *error) {
    TRY(check_index(cache, sequence_index, error));
    return roll_back(&cache->kv, sequence_index, tokens, error);
}

clattn_status clattn_cache_reset(clattn_cache *cache, int32_t sequence_index, clattn_error *error) {
    TRY(check_index(cache, sequence_index, error));
    cache->kv.sequences[sequence_index] = (history){0};
    return CLATTN_OK;
}

clattn_status clattn_cache_copy(clattn_cache *to, int32_t to_index, const clattn_cache *from,
                                int32_t from_index, clattn_error *error) {
    REQUIRE(to, error);
    REQUIRE(from, error);
    TRY(check_range("to_index", to_index, 0, to->kv.options.batch - 1, error));
    TRY(check_range("from_index", from_index, 0, from->kv.options.batch - 1, error));
    return copy_sequence(&to->kv, to_index, &from->kv, from_index, error);
}

clattn_status clattn_cache_describe(const clattn_cache *cache, int32_t sequence_index,
                                    clattn_cache_info *info, clattn_error *error) {
    TRY(check_index(cache, sequence_index, error));
    REQUIRE(info, error);
    const clattn_cache_info own = {.length = cache->kv.sequences[sequence_index].length,
                                   .rows = cache->kv.rows,
                                   .bytes = cache->kv.k.span + cache->kv.v.span,
                                   .k.buffer = cache->kv.k.buffer,
                                   .v.buffer = cache->kv.v.buffer};
    return write_sized("info", info, &own, sizeof own, error);
}
