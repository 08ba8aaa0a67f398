#include "harness/arrangement.h"

#include "harness/random.h"

#include <math.h>

static tensor poisoned_like(const tensor *t, int batch, int rows) {
    tensor poisoned = tensor_new(batch, t->heads, rows, t->columns);
    tensor_fill(&poisoned, NAN);
    return poisoned;
}

static tensor offsets_of(const problem *p, const arrangement *a, bool of_keys) {
    tensor offsets = tensor_new(1, 1, 1, p->q.batch + 1);
    offsets.values[0] = a->spare;
    for (int b = 0; b < p->q.batch; b++)
        offsets.values[b + 1] =
            offsets.values[b] + (of_keys ? p->sequences[b].kv_len : p->sequences[b].q_len) + a->gap;
    return offsets;
}

tensor query_offsets(const problem *p, const arrangement *a) {
    return offsets_of(p, a, false);
}

tensor key_offsets(const problem *p, const arrangement *a) {
    return offsets_of(p, a, true);
}

static int offset_at(const tensor *offsets, int b) {
    return (int)offsets->values[b];
}

tensor packed(const tensor *padded, const tensor *offsets, int gap) {
    int spare = offset_at(offsets, 0);
    tensor tokens = poisoned_like(padded, 1, offset_at(offsets, padded->batch) + spare);
    for (int b = 0; b < padded->batch; b++)
        for (int token = offset_at(offsets, b); token < offset_at(offsets, b + 1) - gap; token++)
            tensor_copy_token(&tokens, 0, token, padded, b, token - offset_at(offsets, b));
    return tokens;
}

tensor unpacked(const tensor *tokens, const tensor *offsets, int gap, int rows) {
    tensor padded = tensor_new(offsets->columns - 1, tokens->heads, rows, tokens->columns);
    for (int b = 0; b < padded.batch; b++)
        for (int token = offset_at(offsets, b); token < offset_at(offsets, b + 1) - gap; token++)
            tensor_copy_token(&padded, b, token - offset_at(offsets, b), tokens, 0, token);
    return padded;
}

static bool page_is_seen(const problem *p, int b, int page, int page_size) {
    for (int key = page * page_size; key < (page + 1) * page_size; key++)
        if (oracle_any_query_sees(p, b, key))
            return true;
    return false;
}

static tensor shuffled_pages(int batch, int width) {
    tensor table = tensor_new(1, 1, batch, width);
    generator g = {tensor_count(&table)};
    for (int n = 0; n < batch * width; n++) {
        int other = random_int(&g, 0, n);
        table.values[n] = table.values[other];
        table.values[other] = n;
    }
    return table;
}

tensor page_table(const problem *p, const arrangement *a) {
    tensor table = shuffled_pages(p->q.batch, (p->k.rows + a->page_size - 1) / a->page_size + a->spare);
    for (int b = 0; b < table.rows; b++) {
        double *entries = tensor_row(&table, 0, 0, b);
        for (int page = 0; page < table.columns; page++)
            if ((int)entries[page] % 4 != 0 && !page_is_seen(p, b, page, a->page_size))
                entries[page] = -1;
    }
    return table;
}

tensor paged(const problem *p, const tensor *keys, const tensor *table, int page_size) {
    tensor pool = poisoned_like(keys, (int)tensor_count(table), page_size);
    for (int b = 0; b < keys->batch; b++)
        for (int key = 0; key < p->sequences[b].kv_len; key++) {
            int page = (int)tensor_row(table, 0, 0, b)[key / page_size];
            if (page != -1)
                tensor_copy_token(&pool, page, key % page_size, keys, b, key);
        }
    return pool;
}

/* Writes the keys one after another, as an engine does, going back to the first slot that is not kept. */
tensor in_rings(const problem *p, const tensor *keys, int slots) {
    tensor rings = poisoned_like(keys, keys->batch, slots);
    for (int b = 0; b < keys->batch; b++)
        for (int key = 0, slot = 0; key < p->sequences[b].kv_len; key++) {
            tensor_copy_token(&rings, b, slot, keys, b, key);
            slot = slot + 1 < slots ? slot + 1 : p->rules.keep_first;
        }
    return rings;
}

/* How many keys lie from the oldest visible one that is not kept to the sequence's end. */
static int recent_keys_needed(const mask_rules *rules, const sequence *s) {
    for (int key = rules->keep_first; key < s->kv_len; key++)
        for (int query = 0; query < s->q_len; query++)
            if (oracle_allows(rules, s, query, key))
                return s->kv_len - key;
    return 0;
}

int smallest_ring(const problem *p) {
    int recent = 1;
    for (int b = 0; b < p->q.batch; b++)
        recent = (int)fmax(recent, recent_keys_needed(&p->rules, &p->sequences[b]));
    return p->rules.keep_first + recent;
}
