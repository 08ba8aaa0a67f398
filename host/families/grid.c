/* How a call is cut into work-groups and launches. */
#include <inttypes.h>

#include "host/families/family.h"

enum {
    GROUPS_PER_UNIT = 4,     /* enough to even out tiles of different weight */
    CPU_LAUNCH_ITEMS = 65000 /* PoCL compiles a kernel again for a launch of 65,535 work-items or more */
};

/* A launch should end within about half a second on the slowest device of its kind. */
static uint32_t groups_per_launch(const recipe *r, const target *t, const layer *l, const launch_args *args) {
    if (t->info.kind == CLATTN_CPU)
        return CPU_LAUNCH_ITEMS / (uint32_t)r->items;
    const i64 most = INT32_MAX / r->items;
    if (!t->has_watchdog)
        return (uint32_t)most;
    /* Intel counts single execution units where the others count whole multiprocessors. */
    const i64 budget = (INT64_C(1) << (t->dialect == DIALECT_INTEL ? 30 : 34)) * t->info.compute_units;
    const mask_rules *rules = &args->rules;
    const bool bounded = rules->left >= 0 && rules->causal && !rules->prefix;
    const i64 reach = (i64)rules->left + rules->keep_first + args->grid.tile_rows;
    const i64 keys = bounded ? lesser(reach, args->kv_len) : args->kv_len;
    const i64 products = (keys + 1) * args->grid.tile_rows * (l->head_dim + l->value_dim) * r->slowness;
    return (uint32_t)lesser(most, greater(budget / products, t->info.compute_units));
}

clattn_status plan_grid(const recipe *r, const target *t, const layer *l, launch_args *args,
                        uint32_t *per_launch, clattn_error *error) {
    const i64 heads = (i64)args->batch * args->heads;
    const i64 wanted = (i64)GROUPS_PER_UNIT * t->info.compute_units;

    /* Tiles of equal height, and more of them than the kernel needs if that fills the device. */
    const i64 steps = DIVIDE_UP(args->q_len, r->row_step);
    const i64 fewest = DIVIDE_UP(args->q_len, r->tiles.size[TILE_ROWS]);
    const i64 rows = DIVIDE_UP(steps, greater(fewest, DIVIDE_UP(wanted, heads))) * r->row_step;
    const i64 tile_count = DIVIDE_UP(args->q_len, rows);
    if (heads > INT32_MAX / tile_count / r->slices)
        return FAIL(error, CLATTN_TOO_LARGE,
                    "batch %d with %d heads of %" PRId64
                    " tiles is more than the %d work-groups that a call may have",
                    args->batch, args->heads, tile_count * r->slices, INT32_MAX);

    /* A GPU hands out groups one by one, so the light ones should come last. CPU runtimes hand out long runs
     * at first and single groups at the end, which balances better with the heavy ones last. */
    const bool cpu = t->info.kind == CLATTN_CPU;
    args->grid = (tile_grid){.tile_rows = (u32)rows,
                             .tiles = (u32)tile_count,
                             .band = cpu ? 1 : (u32)lesser(heads, DIVIDE_UP(wanted, tile_count)),
                             .heaviest_first = !cpu,
                             .groups = (u32)(heads * tile_count * r->slices)};
    *per_launch = groups_per_launch(r, t, l, args);
    return CLATTN_OK;
}
