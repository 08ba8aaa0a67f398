#include "host/families/slices.h"

/* The products that a GPU's core may be given in one launch. On the slowest, they take about half a second.
 */
static const i64 gpu_budget = INT64_C(1) << 34;
/* The same for a tenth of a second of a kernel for GPUs that runs on a CPU. */
static const i64 cpu_budget = INT64_C(1) << 27;

static i64 in_budget(const recipe *r, i64 budget, i64 products) {
    return greater((i64)((double)budget / r->slowness) / greater(products, 1), 1);
}

/* A call that can be stopped is cut up on any device. */
uint32_t groups_per_launch(const recipe *r, const target *t, const call *c, i64 products_per_group) {
    const bool cpu = t->info.kind == CLATTN_CPU;
    const i64 most = (cpu ? CPU_LAUNCH_ITEMS : INT32_MAX) / r->items;
    if (!t->has_watchdog && (!c->stop || r->heeds_stop))
        return (uint32_t)most;
    const i64 rounds = in_budget(r, cpu ? cpu_budget : gpu_budget, products_per_group);
    return (uint32_t)lesser(most, rounds * count_cores(t));
}

/* A loop's round does at least one product for each work-item, and the softmax and the copies take more. */
static i64 tiles_per_leg(const recipe *r, const target *t, walk w) {
    if (r->leg_tiles)
        return r->leg_tiles;
    if (t->loop_limit)
        return greater((i64)t->loop_limit / 4 * r->items / w.products_per_tile, 1);
    return in_budget(r, gpu_budget, w.products_per_tile);
}

uint64_t pause_bytes(const recipe *r, const target *t, walk w) {
    if (!r->pause_quads || w.tiles <= tiles_per_leg(r, t, w))
        return 0;
    return (uint64_t)count_cores(t) * (uint64_t)r->items * (uint64_t)r->pause_quads * 4 * sizeof(float);
}

void cut_walk(const recipe *r, const target *t, const call *c, walk w, schedule *s) {
    const uint64_t bytes = pause_bytes(r, t, w);
    if (!bytes || c->operands[OPERAND_WORKSPACE].span < bytes) {
        s->per_launch = groups_per_launch(r, t, c, w.tiles * w.products_per_tile);
        return;
    }
    s->per_launch = (uint32_t)count_cores(t);
    s->grid.leg_tiles = (u32)tiles_per_leg(r, t, w);
    /* Legs end at multiples of their length, so each range of keys may start with a short one. */
    s->grid.last_leg = (u32)((w.tiles - 1) / s->grid.leg_tiles + 1 + (c->args.rules.keep_first > 0));
}
