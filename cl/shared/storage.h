/* Where a sequence and its keys live. The host cannot check tables that are on the device, so whatever they
 * hold, nothing here leads outside a tensor. */
#ifndef CLATTN_SHARED_STORAGE_H
#define CLATTN_SHARED_STORAGE_H

#include "cl/shared/arguments.h"

/* Each is null if absent. */
typedef struct sequence_tables {
    GLOBAL const int *q_lens, *kv_lens, *left_pad, *prefixes, *cu_q, *cu_kv, *q_skip;
} sequence_tables;

/* Entry k of the offsets of `batch` packed sequences. One that is outside the tokens, or out of order with
 * both of the entries on one side, gives way to the entry before it. So it spoils only the two sequences that
 * it separates. */
BRANCHING int packed_offset(GLOBAL const int *offsets, int batch, int tokens, int k) {
    const int entry = offsets[k];
    const int before = k > 0 ? offsets[k - 1] : 0, two_before = k > 1 ? offsets[k - 2] : 0;
    const int after = k < batch ? offsets[k + 1] : tokens,
              two_after = k + 1 < batch ? offsets[k + 2] : tokens;
    const bool stray = entry > tokens || entry < 0 || entry < lesser(before, two_before) ||
                       entry > greater(after, two_after);
    return clamp_to(stray ? before : entry, tokens);
}

INLINE int entry_or(GLOBAL const int *table, int b, int otherwise) {
    return table ? table[b] : otherwise;
}

BRANCHING sequence sequence_at(const launch_args *args, const sequence_tables *tables, int b) {
    sequence s;
    s.rules = args->rules;
    s.rules.prefix = entry_or(tables->prefixes, b, args->rules.prefix);
    s.left_pad = clamp_to(entry_or(tables->left_pad, b, 0), args->kv_len);
    s.q_start = entry_or(tables->q_skip, b, 0);
    s.kv_start = s.left_pad;
    int q_len = entry_or(tables->q_lens, b, args->q_len), kv_len = entry_or(tables->kv_lens, b, args->kv_len);
    if (tables->cu_q) {
        s.q_start = packed_offset(tables->cu_q, args->batch, args->q_tokens, b);
        q_len =
            (int)lesser(q_len, packed_offset(tables->cu_q, args->batch, args->q_tokens, b + 1) - s.q_start);
    }
    if (tables->cu_kv) {
        s.kv_start = packed_offset(tables->cu_kv, args->batch, args->kv_tokens, b);
        kv_len = (int)lesser(kv_len,
                             packed_offset(tables->cu_kv, args->batch, args->kv_tokens, b + 1) - s.kv_start);
    }
    s.q_len = clamp_to(q_len, args->q_len);
    s.kv_len = clamp_to(kv_len, args->kv_len - s.left_pad);
    s.rows = tables->cu_q || tables->q_skip ? s.q_len : args->q_len;
    return s;
}

/* The rows of K and V in padded storage, which are the columns of the dense mask. */
INLINE int slot_count(const launch_args *args) {
    return args->kv_len + args->draft_steps * args->q_len;
}

/* The key that query i sees in the block of one draft step. */
INLINE int draft_key(const launch_args *args, const sequence *s, int step, int i) {
    return args->kv_len + step * args->q_len + i - s->left_pad;
}

INLINE bool sees_draft(const launch_args *args, const sequence *s, int i, int slot) {
    return slot >= args->kv_len && slot < slot_count(args) && i < s->q_len &&
           (slot - args->kv_len) % args->q_len == i;
}

/* For n below 2^31. */
INLINE int quotient(int n, divisor d) {
    return (int)((u64)(u32)n * d.multiplier >> d.shift);
}

/* A key's indices along the batch axis and the row axis of K and V. */
typedef struct key_place {
    int block, row;
} key_place;

/* `pages` is the page table, or null. */
INLINE key_place place_of_key(const launch_args *args, const sequence *s, GLOBAL const int *pages, bool ring,
                              int b, int j) {
    key_place place = {b, s->kv_start + j};
    if (pages) {
        const int page = quotient(j, args->page_size);
        place.block = clamp_to(pages[(i64)b * args->page_table_width + page], args->page_count - 1);
        place.row = j - page * (int)args->page_size.value;
    } else if (ring && j >= s->rules.keep_first) {
        place.row = j - quotient(j - s->rules.keep_first, args->ring_turn) * (int)args->ring_turn.value;
    }
    return place;
}

/* The first key, kept ones aside, that a ring still holds after `kv_len` were written. */
INLINE int oldest_in_ring(int kv_len, int keep_first, int turn) {
    return (int)greater(keep_first, kv_len - turn);
}

#endif
