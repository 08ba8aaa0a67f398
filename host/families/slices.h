/* How a grid is cut into launches that each end soon: slices of its work-groups, and legs of their walks. */
#ifndef CLATTN_FAMILIES_SLICES_H
#define CLATTN_FAMILIES_SLICES_H

#include "host/families/family.h"

/* The most in one launch. PoCL compiles a kernel again for a launch of 65,535 work-items or more. */
enum { CPU_LAUNCH_ITEMS = 65000 };

typedef struct schedule {
    tile_grid grid;
    int items;
    signature signature;
    uint32_t per_launch; /* the most work-groups */
} schedule;

/* The most that one work-group has to do. */
typedef struct walk {
    i64 tiles;
    i64 products_per_tile;
} walk;

/* For a kernel that takes its work in one go. */
uint32_t groups_per_launch(const recipe *r, const target *t, const call *c, i64 products_per_group);

/* For one that walks over tiles. It takes legs if it needs them and the workspace has room. */
void cut_walk(const recipe *r, const target *t, const call *c, walk w, schedule *s);

/* The workspace that those legs take, or 0 if one is enough. */
uint64_t pause_bytes(const recipe *r, const target *t, walk w);

#endif
