#include "oracle/problem.h"

#include "oracle/mask_fn.h"

#include <math.h>

int oracle_first_draft(const problem *p) {
    return p->k.rows - p->rules.draft_steps * p->q.rows;
}

static bool rules_allow(const problem *p, int b, int head, int query, int slot) {
    const sequence *s = &p->sequences[b];
    int draft = slot - oracle_first_draft(p), key = slot - s->left_pad;
    if (draft >= 0 && slot < p->k.rows)
        return query < s->q_len && draft % p->q.rows == query;
    return oracle_allows(&p->rules, s, query, key) &&
           (!p->aux.values ||
            oracle_mask_fn(p->aux.values, b, head, query, oracle_position(&p->rules, s, query), key));
}

bool oracle_sees(const problem *p, int b, int head, int query, int slot) {
    return rules_allow(p, b, head, query, slot) &&
           (!p->mask.values || tensor_row(&p->mask, b, head, query)[slot] != 0) &&
           (!p->bias.values || tensor_row(&p->bias, b, head, query)[slot] != -INFINITY);
}

bool oracle_any_query_sees(const problem *p, int b, int slot) {
    for (int head = 0; head < p->q.heads; head++)
        for (int query = 0; query < p->sequences[b].q_len; query++)
            if (oracle_sees(p, b, head, query, slot))
                return true;
    return false;
}

bool oracle_sees_any_key(const problem *p, int b, int head, int query) {
    for (int slot = 0; slot < p->k.rows; slot++)
        if (oracle_sees(p, b, head, query, slot))
            return true;
    return false;
}

void problem_free(problem *p) {
    tensor *tensors[] = {&p->q,    &p->k,    &p->v,   &p->alibi, &p->sinks, &p->bias_scales,
                         &p->mask, &p->bias, &p->aux, &p->dout,  &p->dlse};
    for (size_t n = 0; n < sizeof tensors / sizeof tensors[0]; n++)
        tensor_free(tensors[n]);
}
