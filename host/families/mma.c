/* The forward and decode kernels for matrix units. */
#include "cl/shared/row_record.h"
#include "host/core/text.h"
#include "host/families/matrix_unit.h"

extern const char gpu_mma_source[];

/* decode:gpu does not wait for each load of those. */
static const char *drawback_in_decoding(const layer *l) {
    return l->k_type == CLATTN_F32 || l->v_type == CLATTN_F32 ? "is not made for K or V in f32" : NULL;
}

/* The members of a team each take whole fragments of the columns. */
static int column_step(const family *f, const tiles *sizes) {
    return 16 * key_members(sizes) * depth_members(f, sizes);
}

/* See cl/gpu/mma/team.h. */
static int team_parts(const family *f, const tiles *sizes) {
    const int team = depth_members(f, sizes);
    return team > 4 ? DIVIDE_UP(team, 2) : team;
}

static int team_bytes(const family *f, const tiles *sizes) {
    const int rows = sizes->size[TILE_ROWS], keys = sizes->size[TILE_KEYS], parts = team_parts(f, sizes);
    if (key_members(sizes) > 1)
        return tile_bytes(f, rows, keys) +
               key_members(sizes) * rows * unit_of(f)->row_lanes * (int)sizeof(float);
    return parts > 1 ? parts * rows * keys * (int)sizeof(float) : 0;
}

static int local_bytes(const family *f, const target *t, const layer *l, const tiles *sizes) {
    const int *size = sizes->size, keys = size[TILE_KEYS],
              depth = ROUND_UP(l->head_dim, 16 * depth_members(f, sizes));
    return tile_bytes(f, keys + size[TILE_Q_LOCAL] * size[TILE_ROWS], depth) +
           summed_tile_bytes(f, keys, even_slice_width(l->value_dim, sizes, column_step(f, sizes))) +
           size[TILE_ROWS] * (int)sizeof(row_record) + team_bytes(f, sizes) + dropped_bytes(l, sizes) +
           emulation_bytes(f, t, sizes);
}

static void fit(const family *f, const target *t, const layer *l, tiles *sizes) {
    int *size = sizes->size;
    const i64 limit = (i64)t->info.local_bytes;
    const bool pads_columns = ROUND_UP(l->value_dim, 16) % (16 * key_members(sizes));
    if (size[TILE_TEAM] &&
        (pads_columns || local_bytes(f, t, l, sizes) > limit || size[TILE_ITEMS] > t->info.max_group_size))
        size[TILE_TEAM] = 1;
    while (local_bytes(f, t, l, sizes) > limit && size[TILE_KEYS] > 16)
        size[TILE_KEYS] /= 2;
    /* Each subgroup keeps its share of the accumulator: the rows shrink, and after them the slice. */
    const int fewest_items = unit_of(f)->lanes * 16 / unit_of(f)->rows;
    while ((local_bytes(f, t, l, sizes) > limit || size[TILE_ITEMS] > t->info.max_group_size) &&
           size[TILE_ITEMS] > fewest_items) {
        size[TILE_ITEMS] /= 2;
        size[size[TILE_ROWS] > 16 ? TILE_ROWS : TILE_VALUES] /= 2;
    }
    if (local_bytes(f, t, l, sizes) > limit)
        size[TILE_Q_LOCAL] = 0;
    if (local_bytes(f, t, l, sizes) > limit)
        size[TILE_VALUES] = 64;
}

static const char *configure(const family *f, const target *t, const layer *l, recipe *r) {
    const char *objection = configure_unit(f, t, l, r);
    const int *size = r->tiles.size;
    if (objection)
        return objection;
    if (size[TILE_SPLIT] % size[TILE_KEYS])
        return "split must be a multiple of keys";

    const int width = even_slice_width(l->value_dim, &r->tiles, column_step(f, &r->tiles));
    const int dots = size[TILE_KEYS] * depth_members(f, &r->tiles);
    const int queries = size[TILE_Q_LOCAL] ? 0 : l->head_dim / 2 * key_members(&r->tiles);
    r->packs_queries = f->decodes;
    r->few = f->decodes ? FEW_IN_ONE_TILE : 0;
    r->local_bytes = local_bytes(f, t, l, &r->tiles);
    r->registers = size[TILE_ROWS] * (dots + width + queries) / r->items;
    define_slices(l->value_dim, width, r);
    append_text(r->options, sizeof r->options, " -DTEAM_PARTS=%d", team_parts(f, &r->tiles));
    return NULL;
}

/* Members of a family, from a unit's row after its name. */
#define ATTENDS_ON(...)                                                                                      \
    .variant = &(const matrix_unit){__VA_ARGS__}, .suits = has_unit, .objection = objection_to_unit,         \
    .source = gpu_mma_source, .configure = configure, .fit = fit
#define MMA_FAMILY(unit_name, ...)                                                                           \
    {.name = "mma:" unit_name,                                                                               \
     ATTENDS_ON(__VA_ARGS__),                                                                                \
     .makes_block_mask = true,                                                                               \
     .optional_sizes = 1U << TILE_TEAM,                                                                      \
     .search_space = "rows=64,128,256 keys=32,64,128 items=64,128,256 q_local=0,1 team=1,2,4"},
#define DECODE_FAMILY(unit_name, ...)                                                                        \
    {.name = "decode:mma:" unit_name,                                                                        \
     ATTENDS_ON(__VA_ARGS__),                                                                                \
     .decodes = true,                                                                                        \
     .drawback = drawback_in_decoding,                                                                       \
     .search_space = "rows=32,64 keys=32,64 items=64,128,256 q_local=0,1"},

const family mma_families[] = {FOR_EACH_UNIT(MMA_FAMILY)};
const family decode_mma_families[] = {FOR_EACH_UNIT(DECODE_FAMILY)};
const size_t mma_family_count = LENGTH_OF(mma_families);
