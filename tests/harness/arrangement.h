/* Where a problem's rows lie when they are not simply padded: packed, in pages or in rings. */
#ifndef HARNESS_ARRANGEMENT_H
#define HARNESS_ARRANGEMENT_H

#include "oracle/attention.h"

typedef enum key_store { PADDED, PACKED, PAGED, RING } key_store;

/* Only padded keys may have left padding. */
typedef struct arrangement {
    bool packed_queries;
    key_store keys;
    int page_size, ring_slots;
    int spare; /* unused tokens at both ends of a packed tensor, and entries after each row of a page table */
    int gap;   /* unused tokens after each packed sequence, which then needs its length too */
} arrangement;

/* The batch + 1 offsets of packed sequences. */
tensor query_offsets(const problem *p, const arrangement *a);
tensor key_offsets(const problem *p, const arrangement *a);

/* The rows of `padded` at their offsets, with NaN in the spare tokens. */
tensor packed(const tensor *padded, const tensor *offsets, int gap);

/* The way back, to sequences of `rows` rows. Those past a sequence's end are zero. */
tensor unpacked(const tensor *tokens, const tensor *offsets, int gap, int rows);

/* [1, 1, batch, width], in no order. Of the pages that hold nothing visible, most are -1. */
tensor page_table(const problem *p, const arrangement *a);

/* The problem's K or V as a pool of pages or as rings, with NaN wherever no key lies. */
tensor paged(const problem *p, const tensor *keys, const tensor *table, int page_size);
tensor in_rings(const problem *p, const tensor *keys, int slots);

/* The fewest slots that still hold every key which the structured rules show. */
int smallest_ring(const problem *p);

#endif
