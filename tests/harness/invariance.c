#include "harness/invariance.h"

#include "harness/checks.h"
#include "harness/generate.h"

#include <string.h>

typedef struct company {
    int batch;
    int extra_queries, extra_keys; /* by which the call's bounds exceed the sequence's lengths */
    int left_pad;
    arrangement arrangement;
} company;

static const company companies[] = {
    {.batch = 1},
    {.batch = 1, .extra_queries = 9, .extra_keys = 1100},
    {.batch = 2, .extra_queries = 1, .extra_keys = 7, .left_pad = 5},
    {.batch = 3, .extra_queries = 20, .arrangement = {.packed_queries = true, .keys = PACKED}},
    {.batch = 6, .extra_keys = 70, .arrangement = {.packed_queries = true, .keys = PACKED, .spare = 3}},
};

/* The sequence comes last. Of the others, the first has the most queries and the second the most keys. */
static trial in_company(const trial *alone, const company *c) {
    const problem *own = &alone->problem;
    trial t =
        trial_new(alone->layer, c->batch, own->q.rows + c->extra_queries, own->k.rows + c->extra_keys, 2);
    problem *p = &t.problem;
    int last = c->batch - 1;
    for (int b = 0; b < last; b++)
        p->sequences[b] =
            (sequence){.q_len = b == 0 ? p->q.rows : b % 2, .kv_len = b == 1 ? p->k.rows : 9 + b};
    p->sequences[last] = (sequence){.q_len = own->q.rows, .kv_len = own->k.rows, .left_pad = c->left_pad};
    for (int query = 0; query < own->q.rows; query++)
        tensor_copy_token(&p->q, last, query, &own->q, 0, query);
    for (int key = 0; key < own->k.rows; key++) {
        tensor_copy_token(&p->k, last, c->left_pad + key, &own->k, 0, key);
        tensor_copy_token(&p->v, last, c->left_pad + key, &own->v, 0, key);
    }
    p->rules = own->rules;
    p->sinks = tensor_clone(&own->sinks);
    t.arrangement = c->arrangement;
    return t;
}

/* Each stored value has a double of its own, so equal doubles mean equal bits. */
static bool ends_with(const tensor *batch, const tensor *alone) {
    size_t bytes = sizeof(double) * alone->rows * alone->columns;
    for (int head = 0; head < alone->heads; head++)
        if (memcmp(tensor_row(batch, batch->batch - 1, head, 0), tensor_row(alone, 0, head, 0), bytes) != 0)
            return false;
    return true;
}

bool has_same_bits(const trial *batch, const trial *alone) {
    return ends_with(&batch->got.out, &alone->got.out) && ends_with(&batch->got.lse, &alone->got.lse);
}

static void run_and_compare(trial *t) {
    trial_evaluate(t);
    trial_compare(t);
}

void check_batch_invariance(const layer *l, int q_len, int kv_len, mask_rules rules) {
    trial alone = trial_new(l, 1, q_len, kv_len, 1);
    alone.problem.rules = rules;
    add_sinks(&alone);
    run_and_compare(&alone);
    for (int n = 0; n < COUNT(companies); n++) {
        trial t = in_company(&alone, &companies[n]);
        run_and_compare(&t);
        if (!has_same_bits(&t, &alone))
            fail_with("%d queries and %d keys give other bits in company %d", q_len, kv_len, n);
        trial_free(&t);
    }
    trial_free(&alone);
}
