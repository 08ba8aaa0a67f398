/* What to compute, and which pairs of query and key take part. */
#ifndef ORACLE_PROBLEM_H
#define ORACLE_PROBLEM_H

#include "oracle/mask.h"
#include "oracle/tensor.h"

enum { MAX_BATCH = 16 };

typedef struct problem {
    tensor q, k, v; /* key j of a sequence is row left_pad + j: its slot. The blocks of drafts come last */
    sequence sequences[MAX_BATCH];
    mask_rules rules;
    double scale, softcap;            /* 0: not set */
    tensor alibi, sinks, bias_scales; /* optional; one row, with a column per query head */
    tensor mask, bias;                /* optional; broadcast to [batch, heads, queries, slots] */
    tensor aux;                       /* optional; one row, which steers oracle_mask_fn */
    double dropout;
    uint64_t dropout_seed;
    bool with_weights;
    tensor dout; /* asks for gradients */
    tensor dlse; /* optional */
} problem;

/* The number of slots before the blocks of drafts. */
int oracle_first_draft(const problem *p);

/* The structured rules, the drafts, the dense mask, the bias and mask_fn together. */
bool oracle_sees(const problem *p, int b, int head, int query, int slot);
bool oracle_any_query_sees(const problem *p, int b, int slot);
bool oracle_sees_any_key(const problem *p, int b, int head, int query);

void problem_free(problem *p);

#endif
