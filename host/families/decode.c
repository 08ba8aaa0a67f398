/* The decode kernels that have a source of their own. They take any number of queries, and are fast for a
 * few. */
#include "host/core/text.h"
#include "host/families/scratch.h"

extern const char cpu_decode_source[], gpu_decode_source[];

/* Up to here the kernels for many queries, which split no cache, are slower. On a CPU, `blocked` catches up
 * once the queries nearly fill one of its panels, whose height follows the lanes, and sooner with pairs. */
enum { FEW_ON_WIDE_CPU = 24, FEW_ON_CPU = 16, FEW_ON_GPU = 8 };

enum { LONGER_SPLITS = 8 };

int32_t clattn_max_decode_queries(void) {
    return (int32_t)greater(greater(FEW_ON_WIDE_CPU, FEW_ON_CPU), greater(FEW_ON_GPU, FEW_IN_ONE_TILE));
}

static int power_of_two_from(int count, int most) {
    int power = 1;
    while (power < count && power < most)
        power *= 2;
    return power;
}

static bool is_power_of_two(int n) {
    return (n & (n - 1)) == 0;
}

/* A row of the kernel's `scratch` holds Q, two levels of acc, scores and terms, and some vectors of state. */
static int cpu_row_bytes(const layer *l, const int *size) {
    const int lanes = size[TILE_LANES];
    const int floats =
        ROUND_UP(l->head_dim, lanes) + 2 * ROUND_UP(l->value_dim, lanes) + 2 * size[TILE_KEYS] + 10 * lanes;
    return floats * (int)sizeof(float);
}

static void shrink_to_scratch(const target *t, const layer *l, int *size) {
    const int rows = scratch_bytes(t) / cpu_row_bytes(l, size);
    size[TILE_ROWS] = (int)lesser(size[TILE_ROWS], rows - rows % MOST_BLOCK_ROWS);
}

static void fit_cpu(const family *f, const target *t, const layer *l, tiles *sizes) {
    (void)f;
    shrink_to_scratch(t, l, sizes->size);
    /* With eight lanes, a tile of wide rows for a whole bundle would overflow a core's own cache. */
    if (sizes->size[TILE_LANES] == 8 && l->k_type == CLATTN_F32 && l->head_dim >= 128)
        sizes->size[TILE_KEYS] = 16;
    const int group = gqa_group_of(l);
    /* Three rows leave no registers for decoding a quantised type. */
    const bool in_threes = group > 2 && ROUND_UP(group, 3) < ROUND_UP(group, MOST_BLOCK_ROWS) &&
                           !IS_QUANTISED(l->k_type) && !IS_QUANTISED(l->v_type);
    sizes->size[TILE_BLOCK] = in_threes ? 3 : power_of_two_from(group, MOST_BLOCK_ROWS);
}

static const char *configure_cpu(const family *f, const target *t, const layer *l, recipe *r) {
    (void)f;
    int *size = r->tiles.size;
    if (size[TILE_LANES] != 8 && size[TILE_LANES] != 16)
        return "lanes must be 8 or 16";
    if (size[TILE_BLOCK] > MOST_BLOCK_ROWS || size[TILE_ROWS] % MOST_BLOCK_ROWS || size[TILE_ROWS] > 128)
        return "block must be at most 4, and rows a multiple of 4 up to 128";
    if (size[TILE_KEYS] % size[TILE_LANES] || size[TILE_KEYS] > 128 || size[TILE_SPLIT] % size[TILE_KEYS])
        return "keys must be a multiple of lanes up to 128, and split of keys";
    if (size[TILE_LEVEL] > 2)
        return "level must be 1 or 2";
    /* Where the heads alone fill the cores, only bundles need splits, and those pay only in a long cache. */
    size[TILE_SPLIT] *= l->kv_heads >= 2 * t->info.compute_units ? LONGER_SPLITS : 1;
    shrink_to_scratch(t, l, size);
    size[TILE_ROWS] -= size[TILE_ROWS] % TALLEST_BLOCK(size[TILE_BLOCK]);
    define_scratch(t, size[TILE_ROWS] * cpu_row_bytes(l, size), r);
    r->items = 1;
    r->row_step = size[TILE_ROWS];
    r->few = size[TILE_LANES] == 16 && !suits_pairs(t, l) ? FEW_ON_WIDE_CPU : FEW_ON_CPU;
    r->bundles = r->combines = r->surveys = r->heeds_stop = true;
    if (l->compute_type == CLATTN_Q8_0) {
        r->compute_type = CLATTN_Q8_0;
        append_text(r->options, sizeof r->options, " -DINTEGER_DOTS");
    }
    return NULL;
}

static int gpu_local_bytes(const layer *l, const tiles *sizes) {
    const int *size = sizes->size, rows = size[TILE_ROWS], pairs = rows * size[TILE_KEYS];
    const int parts = (int)greater(size[TILE_ACROSS] * (pairs + 4 * rows), 8 * size[TILE_ITEMS]);
    return ROUND_UP((rows * (ROUND_UP(l->head_dim, 8) + 3) + parts + pairs + size[TILE_ITEMS]) * 4, 16);
}

/* One query of so many heads already keeps all of decode:tiled's work-items busy. */
static const char *drawback_on_gpu(const layer *l) {
    return gqa_group_of(l) >= 16 ? "would read each key for several tiles of heads" : NULL;
}

static void fit_gpu(const family *f, const target *t, const layer *l, tiles *sizes) {
    (void)f;
    int *size = sizes->size;
    size[TILE_ROWS] = power_of_two_from(gqa_group_of(l), size[TILE_ROWS]);
    while (size[TILE_ITEMS] > t->info.max_group_size && size[TILE_ITEMS] > 32) {
        size[TILE_ITEMS] /= 2;
        size[TILE_KEYS] /= 2;
    }
    while (gpu_local_bytes(l, sizes) > lesser((i64)t->info.local_bytes, PORTABLE_LOCAL_BYTES) &&
           size[TILE_ROWS] > 1)
        size[TILE_ROWS] /= 2;
    size[TILE_KEYS] = (int)greater(size[TILE_KEYS], size[TILE_ITEMS] / size[TILE_ROWS]);
    size[TILE_VALUES] = (int)lesser(size[TILE_VALUES], (i64)8 * size[TILE_ITEMS]);
}

static const char *configure_gpu(const family *f, const target *t, const layer *l, recipe *r) {
    (void)f;
    const int *size = r->tiles.size, items = size[TILE_ITEMS],
              width = even_slice_width(l->value_dim, &r->tiles, 8);
    if (!is_power_of_two(items) || !is_power_of_two(size[TILE_ROWS]) || !is_power_of_two(size[TILE_ACROSS]) ||
        size[TILE_ROWS] > 16 || size[TILE_ACROSS] > 16 || items < 16)
        return "items, rows and across must be powers of two: items from 16, and the others up to 16";
    if (size[TILE_KEYS] * size[TILE_ROWS] % items || size[TILE_KEYS] * size[TILE_ACROSS] % items ||
        size[TILE_SPLIT] % size[TILE_KEYS])
        return "keys * rows and keys * across must be multiples of items, and split of keys";
    if (width > 8 * items)
        return "values may be 8 * items at most";
    r->items = items;
    r->few = FEW_ON_GPU;
    r->slowness = 8;
    r->local_bytes = gpu_local_bytes(l, &r->tiles);
    r->registers = size[TILE_KEYS] * size[TILE_ACROSS] / items * (size[TILE_ROWS] + 16) + 8 * size[TILE_ROWS];
    define_slices(l->value_dim, width, r);
    /* Unasked, Intel's compiler takes wider subgroups, which have fewer registers for each lane. */
    if (*more_registers(t) && items % t->info.subgroup_size == 0)
        append_text(r->options, sizeof r->options, " -DREQUIRED_LANES=%d%s", t->info.subgroup_size,
                    more_registers(t));
    return NULL;
}

const family decode_cpu_family = {.name = "decode:cpu",
                                  .source = cpu_decode_source,
                                  .decodes = true,
                                  .suits = suits_cpu,
                                  .objection = objection_off_cpu,
                                  .configure = configure_cpu,
                                  .fit = fit_cpu,
                                  .by_head_ratio = 1U << TILE_BLOCK,
                                  .search_space = "keys=16,32 depth=64,128,256 level=1,2"};

const family decode_gpu_family = {.name = "decode:gpu",
                                  .source = gpu_decode_source,
                                  .decodes = true,
                                  .suits = suits_any,
                                  .drawback = drawback_on_gpu,
                                  .configure = configure_gpu,
                                  .fit = fit_gpu,
                                  .by_head_ratio = 1U << TILE_ROWS,
                                  .search_space = "keys=64,128 items=64,128,256 across=4,8 split=256,512"};
