#include "host/ops/kv_cache_copy.h"

#include "host/runtime/buffer.h"

static clattn_status check_copy(const kv_cache *to, const kv_cache *from, history h, clattn_error *error) {
    const layer *a = &to->set->layer, *b = &from->set->layer;
    const clattn_cache_options *x = &to->options, *y = &from->options;
    const struct {
        const char *name;
        bool differs;
    } traits[] = {
        {"device", to->set->device != from->set->device},
        {"kv_heads", a->kv_heads != b->kv_heads},
        {"head_dim or value_dim", a->head_dim != b->head_dim || a->value_dim != b->value_dim},
        {"k_type or v_type", a->k_type != b->k_type || a->v_type != b->v_type},
        {"k_scale or v_scale", x->k_scale != y->k_scale || x->v_scale != y->v_scale},
        {"window or keep_first", x->window != y->window || x->keep_first != y->keep_first},
    };
    for (size_t n = 0; n < LENGTH_OF(traits); n++)
        if (traits[n].differs)
            return INVALID(error, "to and from differ in their %s", traits[n].name);
    if (h.length > x->capacity)
        return FAIL(error, CLATTN_TOO_LARGE, "capacity is %d tokens, but the sequence has %d", x->capacity,
                    h.length);
    if (to->rows != from->rows && h.length > lesser(to->rows, from->rows))
        return INVALID(
            error,
            "to has %d rows and from has %d, so a ring would hold the sequence's %d tokens in other places",
            to->rows, from->rows, h.length);
    return CLATTN_OK;
}

/* Fails only if the cache's last call both failed and gave the sequence tokens. */
static clattn_status await_cache(const kv_cache *cache, int b, clattn_error *error) {
    if (!cache->last || await_event(cache->last, NULL) == CLATTN_OK || !cache->sequences[b].in_last)
        return CLATTN_OK;
    return FAIL(error, CLATTN_OPENCL_FAILED, LOST_TOKENS, b);
}

static clattn_status copy_tensor(const kernel_set *set, const operand *to, int b, const operand *from,
                                 int source, int rows, clattn_error *error) {
    const buffer_rows destination = {to->buffer, (size_t)b * to->extents[HEAD_AXIS],
                                     to->extents[ROW_AXIS] * to->row_bytes},
                      origin = {from->buffer, (size_t)source * from->extents[HEAD_AXIS],
                                from->extents[ROW_AXIS] * from->row_bytes};
    return copy_rows(set->device, destination, origin, (size_t)set->layer.kv_heads,
                     (size_t)rows * to->row_bytes, error);
}

clattn_status copy_sequence(kv_cache *to, int b, const kv_cache *from, int source, clattn_error *error) {
    const history h = from->sequences[source];
    TRY(check_copy(to, from, h, error));
    TRY(await_cache(from, source, error));
    if (to == from && b == source)
        return CLATTN_OK;
    (void)await_cache(to, b, NULL);
    to->sequences[b] = (history){0};
    const int rows = (int)lesser(h.length, from->rows);
    if (rows) {
        TRY(copy_tensor(to->set, &to->k, b, &from->k, source, rows, error));
        TRY(copy_tensor(to->set, &to->v, b, &from->v, source, rows, error));
    }
    to->sequences[b] = (history){.length = h.length, .oldest = h.oldest};
    return CLATTN_OK;
}
