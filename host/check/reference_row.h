/* What the references of both passes are built from: one head's keys, and one query's weights. */
#ifndef CLATTN_CHECK_REFERENCE_ROW_H
#define CLATTN_CHECK_REFERENCE_ROW_H

#include "host/args/call.h"

/* One key of the query that was weighed last. All zeros if it is hidden. */
typedef struct weighed_key {
    double weight; /* before dropout */
    double gain;   /* of dropout */
    double slope;  /* of the score, by the dot product */
} weighed_key;

/* One head of one sequence. Its arrays go by j, with the keys of any draft steps. */
typedef struct head {
    const layer *l;
    const call *c;
    int b, h;
    sequence seq;
    int key_count;
    float *k, *v;
    weighed_key *keys;
    float q[CLATTN_MAX_HEAD_DIM];
} head;

/* close_head must follow, also after a failure. */
clattn_status open_head(const layer *l, const call *c, head *x, clattn_error *error);
void close_head(head *x);

/* Loads head number `index` of all sequences' heads. Returns false past the last. */
bool load_head(head *x, int64_t index);

/* Fills x->q and x->keys for query i, and returns its log-sum-exp. */
double weigh_row(head *x, int i);

double sink_of(const head *x);
double bias_scale_of(const head *x);
const void *query_row(const head *x, int tensor, int i);
void widen_row(clattn_type type, const void *row, int count, float *floats);

#endif
