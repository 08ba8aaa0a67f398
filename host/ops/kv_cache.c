#include "host/ops/kv_cache.h"

#include <stdlib.h>

#include "host/ops/forward.h"
#include "host/runtime/buffer.h"

static clattn_status allocate_tensor(const kv_cache *cache, const char *name, int dim, clattn_type type,
                                     operand *o, clattn_error *error) {
    clattn_device *device = cache->set->device;
    const tensor_shape shape =
        shape_of(cache->options.batch, cache->set->layer.kv_heads, cache->rows, dim, type);
    const uint64_t heads = (uint64_t)shape.batch * (uint64_t)shape.heads,
                   head_bytes = (uint64_t)shape.rows * shape.row_bytes;
    const uint64_t bytes = heads > UINT64_MAX / head_bytes ? UINT64_MAX : heads * head_bytes;
    TRY(create_buffer(device, name, bytes, &o->buffer, error));
    return describe_tensor(name, &(clattn_tensor){.buffer = o->buffer}, shape, INPUT, o, error);
}

static mask_rules rules_of(const clattn_cache_options *o) {
    return (mask_rules){.causal = true, .left = o->window - 1, .right = -1, .keep_first = o->keep_first};
}

static clattn_status allocate_workspace(kv_cache *cache, clattn_error *error) {
    const clattn_cache_options *o = &cache->options;
    call longest = {
        .args = {.batch = o->batch, .q_len = CLATTN_MAX_LENGTH, .kv_len = o->capacity, .rules = rules_of(o)}};
    /* Any call may have lengths, and a prefix. */
    longest.operands[OPERAND_Q_LENS].span = longest.operands[OPERAND_PREFIXES].span = 1;
    const uint64_t bytes = forward_workspace(cache->set, &longest);
    cache->workspace = operand_in("workspace", NULL, 0, bytes);
    return bytes ? create_buffer(cache->set->device, "the cache's workspace", bytes, &cache->workspace.buffer,
                                 error)
                 : CLATTN_OK;
}

clattn_status open_kv_cache(kv_cache *cache, clattn_error *error) {
    const clattn_cache_options *o = &cache->options;
    const layer *l = &cache->set->layer;
    const i64 ring = (i64)o->window + o->keep_first + o->step + o->rollback - 1;
    cache->wraps = o->window && ring < o->capacity;
    cache->rows = cache->wraps ? (int)ring : o->capacity;

    TRY(allocate_tensor(cache, "the cache's k", l->head_dim, l->k_type, &cache->k, error));
    TRY(allocate_tensor(cache, "the cache's v", l->value_dim, l->v_type, &cache->v, error));
    TRY(allocate_workspace(cache, error));
    TRY(create_buffer(cache->set->device, "the cache's tables", table_entries(cache) * sizeof(int32_t),
                      &cache->tables, error));
    cache->sequences = calloc((size_t)o->batch, sizeof *cache->sequences);
    cache->block = calloc((size_t)o->batch, sizeof *cache->block);
    cache->host_tables = calloc(table_entries(cache), sizeof *cache->host_tables);
    return cache->sequences && cache->block && cache->host_tables ? CLATTN_OK : NO_MEMORY(error);
}

void close_kv_cache(kv_cache *cache) {
    release_buffer(cache->k.buffer);
    release_buffer(cache->v.buffer);
    release_buffer(cache->workspace.buffer);
    release_buffer(cache->tables);
    release_kernel(cache->append);
    release_event(cache->last);
    free(cache->host_tables);
    free(cache->block);
    free(cache->sequences);
}

clattn_status check_window_is_held(const kv_cache *cache, int b, int position, int end, const char *name,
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

clattn_status roll_back(kv_cache *cache, int b, int tokens, clattn_error *error) {
    history *h = &cache->sequences[b];
    TRY(check_range("tokens", tokens, 0, h->length, error));
    TRY(check_window_is_held(cache, b, h->length - tokens, h->length - tokens, "tokens", error));
    h->length -= tokens;
    h->oldest = (int)lesser(h->oldest, h->length);
    return CLATTN_OK;
}
