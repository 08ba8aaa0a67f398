/* Attention by its definition, in float64. Nothing in this folder includes or links the library. */
#ifndef ORACLE_ATTENTION_H
#define ORACLE_ATTENTION_H

#include "oracle/mask.h"
#include "oracle/tensor.h"

enum { MAX_BATCH = 16 };

typedef struct problem {
    tensor q, k, v; /* key j of a sequence is row left_pad + j: its slot */
    sequence sequences[MAX_BATCH];
    mask_rules rules;
    double scale, softcap; /* 0: not set */
    tensor alibi, sinks;   /* optional; one row, with a column per query head */
    tensor mask, bias;     /* optional; broadcast to [batch, heads, queries, slots] */
    tensor aux;            /* optional; one row, which steers oracle_mask_fn */
} problem;

typedef struct result {
    tensor out, lse;
} result;

/* The structured rules, the dense mask, the bias and mask_fn together. */
bool oracle_sees(const problem *p, int b, int head, int query, int slot);
bool oracle_any_query_sees(const problem *p, int b, int slot);

result oracle_forward(const problem *p);

void problem_free(problem *p);
void result_free(result *r);

#endif
