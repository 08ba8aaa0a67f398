#include "host/families/family.h"

extern const char plain_simple_source[];

static void fit(const family *f, const target *t, const layer *l, tiles *sizes) {
    (void)f, (void)l;
    sizes->size[TILE_ROWS] = (int)lesser(sizes->size[TILE_ROWS], t->info.max_group_size);
}

static const char *configure(const family *f, const target *t, const layer *l, recipe *r) {
    (void)f;
    r->items = r->tiles.size[TILE_ROWS];
    r->slowness = 16;
    allow_legs(t, 2 + DIVIDE_UP(l->value_dim, 4), r);
    return NULL;
}

const family simple_family = {.name = "simple",
                              .source = plain_simple_source,
                              .suits = suits_any,
                              .configure = configure,
                              .fit = fit,
                              .search_space = "rows=8,32,128"};
