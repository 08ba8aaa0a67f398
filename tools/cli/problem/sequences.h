/* The sequences of a batch, whether padded, packed, paged or in rings. All lists are on the host. */
#ifndef CLI_SEQUENCES_H
#define CLI_SEQUENCES_H

#include "problem/problem.h"

int32_t sequence_queries(const clattn_args *args, int32_t sequence);

/* With any left padding, if no list gives the length. */
int32_t sequence_keys(const clattn_args *args, int32_t sequence);

int32_t sequences_most_queries(const clattn_args *args);

/* Whether any one sequence has from `least` to `most` of them. */
bool sequences_have_queries(const clattn_args *args, int32_t least, int32_t most);

/* As problem_row takes them. */
typedef struct key_place {
    int32_t item, row;
} key_place;

/* Where K and V hold a slot of a sequence. */
key_place sequence_key_place(const clattn_args *args, int32_t sequence, int32_t slot);

/* Where q_len or kv_len is only a bound, makes it the longest sequence's length, or the least given here. */
void sequences_fit_bounds(clattn_args *args, int32_t least_queries, int32_t least_keys);

/* Refuses bad lengths, offsets and rules before any kernel is compiled. */
bool sequences_check(const clattn_args *args, clattn_error *error);

#endif
