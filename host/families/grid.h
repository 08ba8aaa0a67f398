/* How a call is cut into work-groups and launches. */
#ifndef CLATTN_FAMILIES_GRID_H
#define CLATTN_FAMILIES_GRID_H

#include "host/families/slices.h"

enum { GROUPS_PER_UNIT = 4 }; /* enough to even out tiles of different weight */

/* For a kernel that attends. With a share of zeros, it serves the whole call. */
clattn_status schedule_attention(const recipe *r, const target *t, const layer *l, const call *c,
                                 call_share share, schedule *s, clattn_error *error);

/* That schedule is for the first round of sequences. This moves it on to the next, or returns false after the
 * last. */
bool next_round(const call *c, schedule *s);

/* A bound on the keys that `queries` neighbouring queries see. */
i64 most_keys(const call *c, int queries);

/* A work-group's walk over so many keys or queries, which may lie in two ranges, with `products` for a pair.
 */
walk walk_over(const recipe *r, i64 length, int products);

/* The height of at least `least_tiles` equal tiles over `rows`. */
int even_tile_rows(const recipe *r, int rows, i64 least_tiles);

/* The work of any other kernel: `rows` queries or keys of each head, or of each `gqa_group` heads together.
 */
typedef struct row_work {
    int gqa_group, rows, tile_rows, parts;
    i64 products_per_row;
    bool may_pack;     /* they are queries, and rows past a packed sequence's end need no visit */
    bool visits_pairs; /* it always does those products, and not just for a rare row */
} row_work;

/* For a kernel whose work-items each take whole rows, and have little to do for one. */
row_work light_rows(const recipe *r, int gqa_group, int rows);

/* The same over queries, each of which takes its softmax again if its lse is coarse. */
row_work rows_from_lse(const recipe *r, const layer *l, const call *c);

/* For one that takes `tile_rows` queries in a work-group, and looks at each of their pairs. */
row_work rows_of_pairs(const call *c, int tile_rows);

clattn_status schedule_row_work(const recipe *r, const target *t, const call *c, row_work work, schedule *s,
                                clattn_error *error);

/* For the kernel that combines the splits of `attention`'s round. */
clattn_status schedule_combining(const recipe *r, const target *t, const call *c, const schedule *attention,
                                 schedule *s, clattn_error *error);

/* The workspace that the legs of a kernel that attends take. */
uint64_t attention_pause_bytes(const recipe *r, const target *t, const layer *l, const call *c);

/* The workspace that a decode kernel's splits take. */
uint64_t partial_bytes(const recipe *r, const target *t, const layer *l, const call *c);

#endif
