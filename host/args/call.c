#include "host/args/call.h"

sequence sequence_on_host(const call *c, int b) {
#define TABLE_ON_HOST(name) array_on_host(c, OPERAND_##name),
    const sequence_tables tables = {FOR_EACH_SEQUENCE_TABLE(TABLE_ON_HOST)};
    return sequence_at(&c->args, &tables, b);
}

bool sequences_are_known(const call *c) {
#define NOT_IN_BUFFER(name) &&!c->operands[OPERAND_##name].buffer
    return true FOR_EACH_SEQUENCE_TABLE(NOT_IN_BUFFER);
}

uint64_t count_pairs(const call *c) {
    uint64_t pairs = 0;
    for (int b = 0; b < c->args.batch; b++) {
        const sequence s = sequence_on_host(c, b);
        for (int i = 0; i < s.q_len; i++) {
            const key_ranges keys = disjoint(keys_of_query(&s, i));
            pairs += (uint64_t)(keys.kept_end + (keys.near_end - keys.near_begin) + c->args.draft_steps);
        }
    }
    return pairs;
}

bool has_dense_rules(const call *c) {
    return has_operand(c, OPERAND_MASK) || has_operand(c, OPERAND_BIAS) || c->args.with_mask_fn;
}

clattn_status require_on_host(const call *c, clattn_error *error) {
    for (int n = 0; n < OPERAND_COUNT; n++)
        if (c->operands[n].buffer && n != OPERAND_BLOCK_MASK)
            return INVALID(error, "%s is in a buffer, but this function needs it on the host",
                           c->operands[n].name);
    return CLATTN_OK;
}
