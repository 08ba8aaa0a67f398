/* A cache's memory, and its count of each sequence. */
#include "host/api/cache.h"

#include <stdlib.h>

#include "host/api/forward.h"
#include "host/check/first_use.h"
#include "host/core/sized.h"
#include "host/core/types.h"
#include "host/runtime/device.h"

extern const char plain_append_source[];

enum { DEFAULT_STEP = 256, MOST_SEQUENCES = 1 << 20 };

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
    o->capacity = o->capacity ? o->capacity : CLATTN_MAX_LENGTH;
    o->step = o->step ? o->step : (int)lesser(o->window, DEFAULT_STEP);
    o->input_type = o->input_type ? o->input_type : l->type;
    return check_plain_type("input_type", o->input_type, error);
}

static clattn_status allocate_tensor(const clattn_cache *cache, const char *name, int dim, clattn_type type,
                                     operand *o, clattn_error *error) {
    clattn_device *device = cache->plan->device;
    const tensor_shape shape =
        shape_of(cache->options.batch, cache->plan->layer.kv_heads, cache->rows, dim, type);
    const uint64_t heads = (uint64_t)shape.batch * (uint64_t)shape.heads,
                   head_bytes = (uint64_t)shape.rows * shape.row_bytes;
    const uint64_t bytes = heads > UINT64_MAX / head_bytes ? UINT64_MAX : heads * head_bytes;
    TRY(create_buffer(device, name, bytes, &o->buffer, error));
    return describe_tensor(name, &(clattn_tensor){.buffer = o->buffer}, shape, INPUT, o, error);
}

static mask_rules rules_of(const clattn_cache_options *o) {
    return (mask_rules){.causal = true, .left = o->window - 1, .right = -1, .keep_first = o->keep_first};
}

static clattn_status allocate_workspace(clattn_cache *cache, clattn_error *error) {
    const clattn_cache_options *o = &cache->options;
    call longest = {
        .args = {.batch = o->batch, .q_len = CLATTN_MAX_LENGTH, .kv_len = o->capacity, .rules = rules_of(o)}};
    /* Any call may have lengths, and a prefix. */
    longest.operands[OPERAND_Q_LENS].span = longest.operands[OPERAND_PREFIXES].span = 1;
    const uint64_t bytes = workspace_for(cache->plan, &longest);
    cache->workspace = operand_in("workspace", NULL, 0, bytes);
    return bytes ? create_buffer(cache->plan->device, "the cache's workspace", bytes,
                                 &cache->workspace.buffer, error)
                 : CLATTN_OK;
}

static clattn_status allocate(clattn_cache *cache, clattn_error *error) {
    const clattn_cache_options *o = &cache->options;
    const layer *l = &cache->plan->layer;
    const i64 ring = (i64)o->window + o->keep_first + o->step + o->rollback - 1;
    cache->wraps = o->window && ring < o->capacity;
    cache->rows = cache->wraps ? (int)ring : o->capacity;

    TRY(allocate_tensor(cache, "the cache's k", l->head_dim, l->k_type, &cache->k, error));
    TRY(allocate_tensor(cache, "the cache's v", l->value_dim, l->v_type, &cache->v, error));
    TRY(allocate_workspace(cache, error));
    TRY(create_buffer(cache->plan->device, "the cache's tables", table_entries(cache) * sizeof(int32_t),
                      &cache->tables, error));
    cache->sequences = calloc((size_t)o->batch, sizeof *cache->sequences);
    cache->block = calloc((size_t)o->batch, sizeof *cache->block);
    cache->host_tables = calloc(table_entries(cache), sizeof *cache->host_tables);
    if (!cache->sequences || !cache->block || !cache->host_tables)
        return NO_MEMORY(error);

    const layer stored = {.head_dim = l->head_dim,
                          .value_dim = l->value_dim,
                          .type = o->input_type,
                          .k_type = l->k_type,
                          .v_type = l->v_type,
                          .features = CLATTN_WITH_RING};
    return build_small_kernel(cache->plan->device, cache->plan, &stored,
                              (small_source){"append", plain_append_source, check_append}, &cache->append,
                              error);
}

clattn_status clattn_cache_create(clattn_plan *plan, const clattn_cache_options *options,
                                  clattn_cache **cache, clattn_error *error) {
    REQUIRE(cache, error);
    *cache = NULL;
    REQUIRE(plan, error);
    REQUIRE(options, error);
    if (plan->backend)
        return FAIL(error, CLATTN_UNSUPPORTED,
                    "plan has a backend, but a cache needs one of the fused kernels");
    clattn_cache_options own;
    TRY(read_options(&plan->layer, options, &own, error));
    clattn_cache *created = malloc(sizeof *created);
    if (!created)
        return NO_MEMORY(error);
    *created = (clattn_cache){.plan = retain_plan(plan), .options = own};
    const clattn_status status = allocate(created, error);
    if (status == CLATTN_OK)
        *cache = created;
    else
        clattn_cache_release(created);
    return status;
}

void clattn_cache_release(clattn_cache *cache) {
    if (!cache)
        return;
    cl_mem buffers[] = {cache->k.buffer, cache->v.buffer, cache->workspace.buffer, cache->tables};
    for (size_t n = 0; n < LENGTH_OF(buffers); n++)
        if (buffers[n])
            clReleaseMemObject(buffers[n]);
    if (cache->append.kernel)
        clReleaseKernel(cache->append.kernel);
    if (cache->last)
        clReleaseEvent(cache->last);
    clattn_plan_release(cache->plan);
    free(cache->host_tables);
    free(cache->block);
    free(cache->sequences);
    free(cache);
}

static clattn_status check_index(const clattn_cache *cache, int32_t sequence_index, clattn_error *error) {
    REQUIRE(cache, error);
    return check_range("sequence_index", sequence_index, 0, cache->options.batch - 1, error);
}

clattn_status check_window_is_held(const clattn_cache *cache, int b, int position, int end, const char *name,
                                   clattn_error *error) {
    const clattn_cache_options *o = &cache->options;
    const sequence s = {.q_len = 1, .kv_len = position + 1, .rules = rules_of(o)};
    const int needed = (int)greater(keys_of_query(&s, 0).near_begin, o->keep_first);
    if (needed < end && needed < cache->sequences[b].oldest)
        return INVALID(error,
                       "%s goes back to token %d of sequence %d, which sees key %d, but the window's ring "
                       "has lost the keys before %d: give the cache a larger step or rollback",
                       name, position, b, needed, cache->sequences[b].oldest);
    return CLATTN_OK;
}

clattn_status clattn_cache_rollback(clattn_cache *cache, int32_t sequence_index, int32_t tokens,
                                    clattn_error *error) {
    TRY(check_index(cache, sequence_index, error));
    history *h = &cache->sequences[sequence_index];
    TRY(check_range("tokens", tokens, 0, h->length, error));
    TRY(check_window_is_held(cache, sequence_index, h->length - tokens, h->length - tokens, "tokens", error));
    h->length -= tokens;
    h->oldest = (int)lesser(h->oldest, h->length);
    return CLATTN_OK;
}

clattn_status clattn_cache_reset(clattn_cache *cache, int32_t sequence_index, clattn_error *error) {
    TRY(check_index(cache, sequence_index, error));
    cache->sequences[sequence_index] = (history){0};
    return CLATTN_OK;
}

clattn_status clattn_cache_describe(const clattn_cache *cache, int32_t sequence_index,
                                    clattn_cache_info *info, clattn_error *error) {
    TRY(check_index(cache, sequence_index, error));
    REQUIRE(info, error);
    const clattn_cache_info own = {.length = cache->sequences[sequence_index].length,
                                   .rows = cache->rows,
                                   .bytes = cache->k.span + cache->v.span,
                                   .k.buffer = cache->k.buffer,
                                   .v.buffer = cache->v.buffer};
    return write_sized("info", info, &own, sizeof own, error);
}
