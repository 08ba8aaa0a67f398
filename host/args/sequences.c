#include "host/args/sequences.h"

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
    const char *offsets, *tokens, *longest;
} packing;

static clattn_status describe_packing(const clattn_array *offsets, int tokens, int longest, packing names,
                                      int which, call *c, clattn_error *error) {
    if (!is_given(offsets))
        return tokens ? INVALID(error, "%s is given without %s", names.tokens, names.offsets) : CLATTN_OK;
    const int lengths = which == OPERAND_CU_Q ? OPERAND_Q_LENS : OPERAND_KV_LENS;
    TRY(check_range(names.tokens, tokens, 0, CLATTN_MAX_LENGTH, error));
    TRY(describe_array(names.offsets, offsets, (i64)c->args.batch + 1, &c->operands[which], error));

    const int32_t *entries = array_on_host(c, which);
    for (int b = 0; entries && b <= c->args.batch; b++) {
        const int previous = b ? entries[b - 1] : 0;
        TRY(check_entry(c, which, b, previous, tokens, ": offsets may not go backwards, or past the tokens",
                        error));
        if (b && has_operand(c, lengths))
            TRY(check_entry(c, lengths, b - 1, 0, entries[b] - previous, ", the tokens up to the next offset",
                            error));
        else if (b && entries[b] - previous > longest)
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
    TRY(describe_packing(&a->cu_q, a->q_tokens, a->q_len, (packing){"cu_q", "q_tokens", "q_len"},
                         OPERAND_CU_Q, c, error));
    TRY(describe_packing(&a->cu_kv, a->kv_tokens, a->kv_len, (packing){"cu_kv", "kv_tokens", "kv_len"},
                         OPERAND_CU_KV, c, error));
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
