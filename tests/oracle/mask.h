/* The structured mask, asked one pair of query and key at a time. */
#ifndef ORACLE_MASK_H
#define ORACLE_MASK_H

#include <stdbool.h>
#include <stdint.h>

typedef struct sequence {
    int32_t q_len, kv_len, left_pad;
    int32_t prefix; /* counts if the rules say `own_prefixes` */
} sequence;

/* Zero means that a rule is not set. */
typedef struct mask_rules {
    bool causal, align_start;
    int32_t q_offset;
    int32_t window;
    bool has_distances;
    int32_t left, right;
    int32_t prefix;
    bool own_prefixes;
    int32_t keep_first, chunk;
    int32_t draft_steps; /* here it only implies causal: a sequence's kv_len leaves the drafts out */
} mask_rules;

int64_t oracle_position(const mask_rules *rules, const sequence *s, int64_t query);
bool oracle_allows(const mask_rules *rules, const sequence *s, int64_t query, int64_t key);

#endif
