#include "host/core/sequences.h"

#include <math.h>

#include "host/core/operand.h"
#include "host/core/types.h"

sequence sequence_on_host(const call *c, int b) {
#define TABLE_ON_HOST(name) array_on_host(c, OPERAND_##name),
    const sequence_tables tables = {FOR_EACH_SEQUENCE_TABLE(TABLE_ON_HOST)};
    return sequence_at(&c->args, &tables, b);
}

/* Whether a sequence_on_host is the truth: no array of them is in a buffer. */
static bool sequences_are_known(const call *c) {
#define NOT_IN_BUFFER(name) &&(c->operands[OPERAND_##name].host || !c->operands[OPERAND_##name].buffer)
    return true FOR_EACH_SEQUENCE_TABLE(NOT_IN_BUFFER);
}

static clattn_status check_entry(const call *c, int array, int index, int least, i64 most, const char *limit,
                                 clattn_error *error) {
    const int entry = entry_or(array_on_host(c, array), index, least);
    if (entry < least || entry > most)
        return INVALID(error, "%s[%d] is %d, but must be from %d to %d%s", c->operands[array].name, index,
                       entry, least, (int)most, limit);
    return CLATTN_OK;
}

static clattn_status check_lengths(const call *c, clattn_error *error) {
    const launch_args *a = &c->args;
    const bool any_on_host = array_on_host(c, OPERAND_Q_LENS) || array_on_host(c, OPERAND_KV_LENS) ||
                             array_on_host(c, OPERAND_LEFT_PAD) || array_on_host(c, OPERAND_PREFIXES);
    for (int b = 0; any_on_host && b < a->batch; b++) {
        TRY(check_entry(c, OPERAND_Q_LENS, b, 0, a->q_len, ", the rows of q", error));
        TRY(check_entry(c, OPERAND_LEFT_PAD, b, 0, a->kv_len, ", the rows of k", error));
        const int slots = a->kv_len - entry_or(array_on_host(c, OPERAND_LEFT_PAD), b, 0);
        TRY(check_entry(c, OPERAND_KV_LENS, b, 0, slots, ", which is kv_len less any left_pad and drafts",
                        error));
        TRY(check_entry(c, OPERAND_PREFIXES, b, 0, INT32_MAX, "", error));
    }
    return CLATTN_OK;
}

typedef struct packing {
    const char *offsets, *tokens, *lengths, *longest;
} packing;

static clattn_status describe_packing(const clattn_array *offsets, int tokens, int longest, packing names,
                                      int which, call *c, clattn_error *error) {
    if (!is_given(offsets))
        return tokens ? INVALID(error, "%s is given without %s", names.tokens, names.offsets) : CLATTN_OK;
    if (has_operand(c, which == OPERAND_CU_Q ? OPERAND_Q_LENS : OPERAND_KV_LENS))
        return INVALID(error, "%s and %s both give the lengths: give only one", names.offsets, names.lengths);
    TRY(check_range(names.tokens, tokens, 0, CLATTN_MAX_LENGTH, error));
    TRY(describe_array(names.offsets, offsets, (i64)c->args.batch + 1, &c->operands[which], error));

    const int32_t *entries = array_on_host(c, which);
    for (int b = 0; entries && b <= c->args.batch; b++) {
        const int previous = b ? entries[b - 1] : 0;
        TRY(check_entry(c, which, b, previous, tokens, ": offsets may not go backwards, or past the tokens",
                        error));
        if (b && entries[b] - previous > longest)
            return INVALID(error, "%s gives sequence %d a length of %d, but %s is %d", names.offsets, b - 1,
                           entries[b] - previous, names.longest, longest);
    }
    return CLATTN_OK;
}

clattn_status describe_sequences(const clattn_args *a, call *c, clattn_error *error) {
    TRY(describe_array("q_lens", &a->q_lens, a->batch, &c->operands[OPERAND_Q_LENS], error));
    TRY(describe_array("kv_lens", &a->kv_lens, a->batch, &c->operands[OPERAND_KV_LENS], error));
    TRY(describe_array("left_pad", &a->left_pad, a->batch, &c->operands[OPERAND_LEFT_PAD], error));
    TRY(describe_array("prefixes", &a->prefixes, a->batch, &c->operands[OPERAND_PREFIXES], error));
    TRY(describe_packing(&a->cu_q, a->q_tokens, a->q_len, (packing){"cu_q", "q_tokens", "q_lens", "q_len"},
                         OPERAND_CU_Q, c, error));
    TRY(describe_packing(&a->cu_kv, a->kv_tokens, a->kv_len,
                         (packing){"cu_kv", "kv_tokens", "kv_lens", "kv_len"}, OPERAND_CU_KV, c, error));
    c->args.q_tokens = a->q_tokens;
    c->args.kv_tokens = a->kv_tokens;

    const char *const names[] = {"left_pad", "cu_kv", "page_table", "ring_slots"};
    const bool used[] = {is_given(&a->left_pad), is_given(&a->cu_kv), is_given(&a->page_table),
                         a->ring_slots != 0};
    for (size_t n = 0; n < LENGTH_OF(used); n++)
        for (size_t earlier = 0; earlier < n; earlier++)
            if (used[earlier] && used[n])
                return INVALID(error, "%s and %s are two ways to store keys: give only one", names[earlier],
                               names[n]);
    return check_lengths(c, error);
}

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
        for (int h = 0; h < c->args.summary_heads; h++)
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
