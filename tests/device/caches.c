/* Keys as a server keeps them: in pages, in rings, and in great numbers. */
#include "device/cases.h"

#include "harness/checks.h"
#include "harness/generate.h"

#include <string.h>

static trial paged_trial(const layer *l, int page_size, mask_rules rules) {
    static const sequence sequences[] = {
        {.q_len = 1, .kv_len = 193}, {.q_len = 12, .kv_len = 96}, {.q_len = 2}, {.q_len = 3, .kv_len = 47}};
    trial t = trial_of(l, sequences, COUNT(sequences), page_size);
    t.problem.rules = rules;
    t.arrangement = (arrangement){.keys = PAGED, .page_size = page_size};
    return t;
}

/* The windows are no multiples of any page size but 1, so their first page is partly NaN. */
void pages_of_any_size(void **state) {
    const int sizes[] = {1, 3, 16, 24, 64, 256};
    for (int n = 0; n < COUNT(sizes); n++) {
        trial keys = paged_trial(*state, sizes[n], (mask_rules){.window = 37, .keep_first = 2 * (n % 2)});
        trial_check_visible_keys(&keys);

        trial values = paged_trial(*state, sizes[n], (mask_rules){.window = 131});
        values.arrangement.packed_queries = true;
        values.arrangement.spare = n % 3;
        trial_place_all(&values, (placement){.layout = CLATTN_BSHD, .on_host = n % 2});
        trial_check(&values);
    }
}

/* These pages lie among visible ones, where a kernel does meet their entries of -1. */
void pages_hidden_by_the_dense_mask(void **state) {
    enum { PAGE_SIZE = 12 };
    for (int on_host = 0; on_host <= 1; on_host++) {
        trial t = paged_trial(*state, PAGE_SIZE, (mask_rules){.causal = true});
        t.problem.mask = tensor_new(1, 1, 1, t.problem.k.rows);
        for (int key = 0; key < t.problem.k.rows; key++)
            t.problem.mask.values[key] = key / PAGE_SIZE % 3 != 0;
        t.places[PAGE_TABLE].on_host = on_host;
        trial_check(&t);
    }
}

/* One sequence ends just before the ring's last slot, one on it, and the others up to a step beyond. */
static void check_wrap(const layer *l, mask_rules rules, int step, int wraps) {
    int slots = rules.window + step - 1 + rules.keep_first;
    int full = slots + wraps * (slots - rules.keep_first);
    const sequence sequences[] = {{.q_len = step, .kv_len = full - 1},
                                  {.q_len = step, .kv_len = full},
                                  {.q_len = step, .kv_len = full + 1},
                                  {.q_len = step, .kv_len = full + step + 1}};
    trial t = trial_of(l, sequences, COUNT(sequences), wraps);
    t.problem.rules = rules;
    t.arrangement = (arrangement){.keys = RING, .ring_slots = slots};
    t.places[KV_LENS].on_host = wraps % 2;
    trial_check(&t);
}

void rings_around_each_wrap(void **state) {
    for (int wraps = 0; wraps < 3; wraps++)
        for (int keep_first = 0; keep_first <= 3; keep_first += 3) {
            check_wrap(*state, (mask_rules){.window = 5, .keep_first = keep_first}, 1, wraps);
            check_wrap(*state, (mask_rules){.window = 70, .keep_first = keep_first}, 4, wraps);
        }
}

/* The decode kernels split these. A sink weighs as much as hundreds of keys, so a second would show. */
static trial long_cache(const layer *l, mask_rules rules) {
    static const sequence sequences[] = {
        {.q_len = 1, .kv_len = 1301}, {.q_len = 8, .kv_len = 600}, {.q_len = 2, .kv_len = 9}};
    trial t = trial_of(l, sequences, COUNT(sequences), 1);
    t.problem.rules = rules;
    t.problem.sinks = randomised(&t.random, tensor_new(1, 1, 1, l->options.heads), CLATTN_F32, 6, 7);
    return t;
}

void long_caches_with_sinks(void **state) {
    const layer *l = *state;
    trial values = long_cache(l, (mask_rules){.causal = true});
    trial_check(&values);

    trial keys = long_cache(l, (mask_rules){.window = 777, .keep_first = 4});
    if (l->options.features & CLATTN_WITH_RING)
        keys.arrangement = (arrangement){.keys = RING, .ring_slots = smallest_ring(&keys.problem)};
    trial_check_visible_keys(&keys);
}

/* As in MLA, V is some of K's columns. */
static void check_values_from_column(trial t, int column) {
    const tensor *k = &t.problem.k, *v = &t.problem.v;
    for (size_t row = 0; row < tensor_count(v) / v->columns; row++)
        memcpy(v->values + row * v->columns, k->values + row * k->columns + column,
               v->columns * sizeof *v->values);
    trial_place_all(&t, (placement){0});
    trial_stage(&t);
    const storage *keys = &t.stored[K];
    t.args.v =
        (clattn_tensor){.buffer = keys->view.buffer,
                        .offset = keys->view.offset + clattn_type_bytes(t.layer->options.k_type, column),
                        .layout = CLATTN_STRIDED,
                        .batch_stride = keys->strides[0],
                        .head_stride = keys->strides[1],
                        .row_stride = keys->strides[2]};
    trial_run(&t);
    trial_finish(&t);
}

/* The keys that the mask hides are NaN. A kernel need not treat a view at an odd column specially. */
void values_inside_the_keys(void **state) {
    const layer *l = *state;
    const int last = l->options.head_dim - l->options.value_dim, columns[] = {0, 3, last};
    for (int n = 0; n < COUNT(columns); n++) {
        check_values_from_column(long_cache(l, (mask_rules){.causal = true}), columns[n]);
        trial t = paged_trial(l, 16, (mask_rules){.window = 131});
        t.problem.mask = tensor_new(1, 1, 1, t.problem.k.rows);
        for (int key = 0; key < t.problem.k.rows; key++)
            t.problem.mask.values[key] = key % 5 != 0;
        check_values_from_column(t, columns[n]);
    }
}
