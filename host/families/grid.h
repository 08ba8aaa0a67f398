/* How a call is cut into work-groups and launches. */
#ifndef CLATTN_FAMILIES_GRID_H
#define CLATTN_FAMILIES_GRID_H

#include "host/families/family.h"

typedef struct schedule {
    tile_grid grid;
    int items;
    uint32_t per_launch; /* the most work-groups */
} schedule;

/* For a kernel that attends. `serves` is SERVES_ALL, or its part of a call that two kernels share, where
 * sequences of up to `few` queries count as few. */
clattn_status schedule_attention(const recipe *r, const target *t, const layer *l, const call *c, int serves,
                                 int few, schedule *s, clattn_error *error);

/* For a kernel that takes `rows` rows of one head in a work-group, and computes no products. */
clattn_status schedule_rows(const recipe *r, const target *t, const call *c, int rows, schedule *s,
                            clattn_error *error);

/* For the kernel that combines the splits of `attention`. */
clattn_status schedule_combining(const recipe *r, const target *t, const call *c, const schedule *attention,
                                 schedule *s, clattn_error *error);

/* The workspace that a decode kernel's splits take. */
uint64_t partial_bytes(const recipe *r, const target *t, const layer *l, const call *c);

#endif
