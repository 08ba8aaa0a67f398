#include "host/families/family.h"

extern const char blocked_source[];

enum {
    CACHED_BYTES = 384 * 1024, /* of queries and sums, which should stay in a core's own cache */
    STACK_BYTES = 1024 * 1024  /* runtimes put private arrays on a worker thread's stack, unchecked */
};

static int row_bytes(const layer *l) {
    return (l->head_dim + l->value_dim + 64) * (int)sizeof(float);
}

static void fit(const family *f, const target *t, const layer *l, tiles *sizes) {
    (void)f, (void)t;
    const int panel = sizes->size[TILE_LANES] * sizes->size[TILE_VECTORS];
    const int rows = (int)lesser(sizes->size[TILE_ROWS], CACHED_BYTES / row_bytes(l));
    sizes->size[TILE_ROWS] = (int)greater(rows / panel, 1) * panel;
}

static const char *configure(const family *f, const target *t, const layer *l, recipe *r) {
    (void)f, (void)t;
    const int *size = r->tiles.size;
    r->items = 1;
    r->row_step = size[TILE_LANES] * size[TILE_VECTORS];
    if (size[TILE_LANES] != 4 && size[TILE_LANES] != 8 && size[TILE_LANES] != 16)
        return "lanes must be 4, 8 or 16";
    if (size[TILE_VECTORS] > 8 || size[TILE_BLOCK] > 16)
        return "vectors may be 8 at most, and block 16";
    if (size[TILE_ROWS] % r->row_step || size[TILE_KEYS] % size[TILE_BLOCK])
        return "rows must be a multiple of lanes * vectors, and keys of block";
    if ((size[TILE_ROWS] + size[TILE_KEYS]) * row_bytes(l) +
            size[TILE_KEYS] * r->row_step * (int)sizeof(float) >
        STACK_BYTES)
        return "rows and keys would take more than 1 MiB of a thread's stack";
    return NULL;
}

const family blocked_family = {.name = "blocked",
                               .source = blocked_source,
                               .reads_summary = true,
                               .suits = suits_cpu,
                               .objection = objection_off_cpu,
                               .configure = configure,
                               .fit = fit,
                               .search_space = "rows=96,192,384 keys=32,64,128 block=4,8"};
