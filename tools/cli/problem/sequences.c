#include "problem/sequences.h"

static int32_t larger(int32_t a, int32_t b) {
    return a > b ? a : b;
}

static int32_t length_of(const int32_t *offsets, const int32_t *lengths, int32_t sequence, int32_t fallback) {
    if (lengths)
        return lengths[sequence];
    return offsets ? offsets[sequence + 1] - offsets[sequence] : fallback;
}

int32_t sequence_queries(const clattn_args *args, int32_t sequence) {
    return length_of(args->cu_q.host, args->q_lens.host, sequence, args->q_len);
}

int32_t sequence_keys(const clattn_args *args, int32_t sequence) {
    return length_of(args->cu_kv.host, args->kv_lens.host, sequence, args->kv_len);
}

int32_t sequences_most_queries(const clattn_args *args) {
    int32_t most = 0;
    for (int32_t sequence = 0; sequence < args->batch; sequence++)
        most = larger(most, sequence_queries(args, sequence));
    return most;
}

bool sequences_have_queries(const clattn_args *args, int32_t least, int32_t most) {
    for (int32_t sequence = 0; sequence < args->batch; sequence++)
        if (sequence_queries(args, sequence) >= least && sequence_queries(args, sequence) <= most)
            return true;
    return false;
}

key_place sequence_key_place(const clattn_args *args, int32_t sequence, int32_t slot) {
    const int32_t *offsets = args->cu_kv.host, *table = args->page_table.host, kept = args->keep_first;
    if (offsets)
        return (key_place){0, offsets[sequence] + slot};
    if (table) {
        const int32_t *pages = table + (size_t)sequence * (size_t)args->page_table_width;
        return (key_place){pages[slot / args->page_size], slot % args->page_size};
    }
    if (args->ring_slots && slot >= kept)
        return (key_place){sequence, kept + (slot - kept) % (args->ring_slots - kept)};
    return (key_place){sequence, slot};
}

void sequences_fit_bounds(clattn_args *args, int32_t least_queries, int32_t least_keys) {
    if (args->cu_q.host)
        args->q_len = larger(least_queries, sequences_most_queries(args));
    if (args->cu_kv.host || (args->kv_lens.host && (args->page_size || args->ring_slots))) {
        args->kv_len = least_keys;
        for (int32_t sequence = 0; sequence < args->batch; sequence++)
            args->kv_len = larger(args->kv_len, sequence_keys(args, sequence));
    }
}

bool sequences_check(const clattn_args *args, clattn_error *error) {
    if (args->page_size && args->kv_len > (int64_t)args->page_table_width * args->page_size)
        return refuse(
            error, "--page-table holds %d pages of %d keys a sequence, but --kv-lens or a mask has %d keys",
            args->page_table_width, args->page_size, args->kv_len);
    /* The library checks all of the arguments before it answers anything, so it is asked what costs least. */
    clattn_span spans[2];
    uint64_t pairs;
    return ok(args->batch > 0 && args->q_len > 0 ? clattn_visible_keys(args, 0, 0, spans, error)
                                                 : clattn_count_pairs(args, &pairs, error));
}
