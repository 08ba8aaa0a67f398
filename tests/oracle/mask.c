#include "oracle/mask.h"

#include <math.h>

int64_t oracle_position(const mask_rules *rules, const sequence *s, int64_t query) {
    return query + rules->q_offset + (rules->align_start ? 0 : (int64_t)s->kv_len - s->q_len);
}

static bool in_order(const mask_rules *rules, const sequence *s, int64_t p, int64_t j) {
    bool causal =
        rules->causal || rules->window || rules->prefix || rules->own_prefixes || rules->draft_steps;
    return !causal || j <= p || j < (rules->own_prefixes ? s->prefix : rules->prefix);
}

static bool within(int64_t distance, int32_t bound) {
    return bound == -1 || distance <= bound;
}

static bool is_near(const mask_rules *rules, int64_t p, int64_t j) {
    if (j < rules->keep_first)
        return true;
    if (rules->window && p - j >= rules->window)
        return false;
    if (rules->has_distances && !(within(p - j, rules->left) && within(j - p, rules->right)))
        return false;
    return !rules->chunk || floor((double)p / rules->chunk) == floor((double)j / rules->chunk);
}

bool oracle_allows(const mask_rules *rules, const sequence *s, int64_t query, int64_t key) {
    int64_t p = oracle_position(rules, s, query);
    bool valid = query < s->q_len && key >= 0 && key < s->kv_len;
    return valid && in_order(rules, s, p, key) && is_near(rules, p, key);
}
