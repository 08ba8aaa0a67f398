#include "host/args/key_storage.h"

#include <math.h>

#include "host/core/types.h"

divisor divisor_of(int value) {
    u32 shift = 31;
    while ((UINT64_C(1) << (shift - 31)) < (u64)value)
        shift++;
    return (divisor){(u32)value, (u32)DIVIDE_UP(UINT64_C(1) << shift, (u64)value), shift};
}

static key_ranges keys_on_host(const call *c, int b) {
    const sequence s = sequence_on_host(c, b);
    return keys_of_tile(&s, 0, s.q_len).any;
}

static bool dense_rules_show(const layer *l, const call *c, int b, int h, int i, int j) {
    const unsigned char *mask = row_on_host(&c->operands[OPERAND_MASK], b, h, i);
    const void *bias = row_on_host(&c->operands[OPERAND_BIAS], b, h, i);
    return (!mask || mask[j]) && (!bias || element_at(l->bias_type, bias, (size_t)j) != -INFINITY);
}

/* Whether a query is sure to see one of the keys [begin, end). Rules that only the device can read might hide
 * them all. */
static bool surely_shown(const layer *l, const call *c, int b, int begin, int end) {
    if (l->mask_fn || c->operands[OPERAND_MASK].buffer || c->operands[OPERAND_BIAS].buffer)
        return false;
    const sequence s = sequence_on_host(c, b);
    for (int i = 0; i < s.q_len; i++) {
        const key_ranges keys = keys_of_query(&s, i);
        for (int h = 0; h < c->args.block_mask_heads; h++)
            for (int j = begin; j < end && j < s.kv_len; j++)
                if (SEES(keys, j) && dense_rules_show(l, c, b, h, i, j))
                    return true;
    }
    return false;
}

static clattn_status check_pages(const layer *l, const call *c, clattn_error *error) {
    const int32_t *table = array_on_host(c, OPERAND_PAGES);
    const int size = (int)c->args.page_size.value;
    for (int b = 0; table && sequences_are_known(c) && b < c->args.batch; b++) {
        const key_ranges keys = keys_on_host(c, b);
        for (int n = 0; n < count_tiles(keys, size); n++) {
            const int first = nth_tile(keys, n, size),
                      page = table[(i64)b * c->args.page_table_width + first / size];
            if (page == -1 ? surely_shown(l, c, b, first, first + size)
                           : page < 0 || page >= c->args.page_count)
                return INVALID(
                    error,
                    "page_table[%d][%d] is %d, but that page has visible keys and the pool's are 0 to %d", b,
                    first / size, page, c->args.page_count - 1);
        }
    }
    return CLATTN_OK;
}

static clattn_status describe_pages(const layer *l, const clattn_args *a, call *c, clattn_error *error) {
    if (!is_given(&a->page_table)) {
        const bool stray = a->page_size || a->page_count || a->page_table_width;
        return stray
                   ? INVALID(error,
                             "page_table is missing, but page_size, page_count or page_table_width is given")
                   : CLATTN_OK;
    }
    TRY(check_range("page_size", a->page_size, 1, CLATTN_MAX_LENGTH, error));
    TRY(check_range("page_count", a->page_count, 1, CLATTN_MAX_LENGTH, error));
    TRY(check_range("page_table_width", a->page_table_width, 0, CLATTN_MAX_LENGTH, error));
    const int needed = DIVIDE_UP(a->kv_len, a->page_size),
              width = a->page_table_width ? a->page_table_width : needed;
    if (width < needed)
        return INVALID(error,
                       "kv_len is %d, which is past the %d pages of %d keys that page_table_width gives",
                       a->kv_len, width, a->page_size);
    c->args.page_size = divisor_of(a->page_size);
    c->args.page_count = a->page_count;
    c->args.page_table_width = width;
    TRY(describe_array("page_table", &a->page_table, (i64)a->batch * width, &c->operands[OPERAND_PAGES],
                       error));
    return check_pages(l, c, error);
}

static clattn_status describe_ring(const clattn_args *a, call *c, clattn_error *error) {
    TRY(check_range("ring_slots", a->ring_slots, 0, CLATTN_MAX_LENGTH, error));
    if (!a->ring_slots)
        return CLATTN_OK;
    if (a->ring_slots <= a->keep_first)
        return INVALID(error, "ring_slots is %d, which leaves the ring no room beside keep_first (%d)",
                       a->ring_slots, a->keep_first);
    const int turn = a->ring_slots - a->keep_first;
    c->args.ring_turn = divisor_of(turn);
    for (int b = 0; sequences_are_known(c) && b < a->batch; b++) {
        const key_ranges keys = keys_on_host(c, b);
        const int needed = (int)greater(keys.near_begin, a->keep_first),
                  kv_len = sequence_on_host(c, b).kv_len;
        if (needed < keys.near_end && needed < oldest_in_ring(kv_len, a->keep_first, turn))
            return INVALID(error,
                           "ring_slots is %d, so the ring of sequence %d has lost key %d, which a query "
                           "sees: this call needs %d",
                           a->ring_slots, b, needed, kv_len - needed + a->keep_first);
    }
    return CLATTN_OK;
}

clattn_status describe_storage(const layer *l, const clattn_args *a, call *c, clattn_error *error) {
    TRY(describe_pages(l, a, c, error));
    return describe_ring(a, c, error);
}
