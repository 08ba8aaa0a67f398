#include "host/families/backward.h"

#include <math.h>

#include "cl/shared/cpu_tiles.h"
#include "cl/shared/workspace.h"

enum { MOST_SPLIT_BYTES = 1 << 30 }; /* that further splits may take, on a CPU with many cores */

const family *backward_family(const target *t, const family *forward) {
    for (size_t n = 0; n < mma_family_count; n++)
        if (forward == &mma_families[n] || forward == &decode_mma_families[n])
            return &backward_mma_families[n];
    const bool for_any = !forward || forward == &simple_family;
    return (for_any ? suits_cpu(NULL, t) : forward->suits == suits_cpu) ? &backward_cpu_family
                                                                        : &backward_gpu_family;
}

/* As a double, which cannot overflow. */
static double split_bytes(const layer *l, const call *c) {
    const int row_floats = DKV_ROW_FLOATS(l->head_dim, l->value_dim);
    return (double)dkv_rows(&c->args) * l->kv_heads * row_floats * sizeof(float);
}

/* Key heads alone may be too few to fill the cores. */
static int count_splits(const recipe *r, const target *t, const layer *l, const call *c) {
    const launch_args *a = &c->args;
    const i64 sequences = a->q_tokens && a->q_len ? a->q_tokens / a->q_len : a->batch;
    const i64 heads = greater(sequences, 1) * l->kv_heads, units = t->info.compute_units;
    const i64 wanted = heads % units == 0   ? 1
                       : units % heads == 0 ? units / heads
                                            : DIVIDE_UP(GROUPS_PER_UNIT * units, heads);
    const i64 panels = (i64)DIVIDE_UP(a->q_len, r->row_step) * gqa_group_of(l);
    return (int)greater(1, lesser(lesser(wanted, panels), (i64)(MOST_SPLIT_BYTES / (split_bytes(l, c) + 1))));
}

/* A window bounds the queries of some neighbouring keys as it does the keys of queries. */
static i64 most_queries(const call *c, int keys) {
    const i64 reach = most_keys(c, keys);
    return reach < c->args.kv_len && !c->args.rules.keep_first ? lesser(reach, c->args.q_len) : c->args.q_len;
}

/* Each split has one set of accumulators, or two where many panels add to one key's. */
static int count_sets(const recipe *r, const target *t, const layer *l, const call *c) {
    const int splits = count_splits(r, t, l, c), gqa_group = gqa_group_of(l);
    const i64 queries = lesser(most_queries(c, 1) * gqa_group, (i64)c->args.q_len * gqa_group / splits);
    return queries > (i64)SETTLE_PANELS * r->row_step ? 2 * splits : splits;
}

/* The GPU's kernels each take four products of a pair. */
static walk walk_of(const recipe *r, const layer *l, const call *c, kernel_role role) {
    const int rows = r->tiles.size[TILE_ROWS], products = 2 * (l->head_dim + l->value_dim);
    if (role == KERNEL_QUERY_GRADIENTS)
        return walk_over(r, most_keys(c, rows), products);
    walk each_head = walk_over(r, most_queries(c, rows), products);
    each_head.tiles *= gqa_group_of(l);
    return each_head;
}

uint64_t backward_workspace_bytes(const recipe *r, const target *t, const layer *l, const call *c) {
    const double records = (double)records_per_head(&c->args) * l->heads * (double)record_floats(&c->args);
    const double rest = r->keeps_dkv_in_workspace
                            ? split_bytes(l, c) * count_sets(r, t, l, c)
                            : (double)MAX_OF(pause_bytes(r, t, walk_of(r, l, c, KERNEL_QUERY_GRADIENTS)),
                                             pause_bytes(r, t, walk_of(r, l, c, KERNEL_KEY_GRADIENTS)));
    return records + rest > 0x1p52
               ? INT64_MAX
               : (all_record_floats(&c->args) + DKV_UNIT) * sizeof(float) + (uint64_t)rest;
}

/* One work-group for each split of each key head. */
static clattn_status schedule_splits(const recipe *r, const target *t, const layer *l, const call *c,
                                     schedule *s, clattn_error *error) {
    const int splits = count_splits(r, t, l, c), gqa_group = gqa_group_of(l);
    /* Two turns for each split even out a causal mask. */
    const int rows = even_tile_rows(r, c->args.q_len, splits > 1 ? DIVIDE_UP(2 * splits, gqa_group) : 1);
    const row_work whole = {.gqa_group = gqa_group, .rows = 1, .tile_rows = rows, .parts = splits};
    TRY(schedule_row_work(r, t, c, whole, s, error));
    s->grid.splits = (u32)count_sets(r, t, l, c);
    return CLATTN_OK;
}

/* A work-group for each tile of queries, or of keys. */
static clattn_status schedule_tiles(const recipe *r, const target *t, const layer *l, const call *c,
                                    kernel_role role, schedule *s, clattn_error *error) {
    const bool of_queries = role == KERNEL_QUERY_GRADIENTS;
    const row_work work = {.gqa_group = of_queries ? 1 : gqa_group_of(l),
                           .rows = of_queries ? c->args.q_len : c->args.kv_len,
                           .tile_rows = r->tiles.size[TILE_ROWS],
                           .parts = of_queries && r->query_slices ? r->query_slices : r->slices,
                           .may_pack = of_queries};
    TRY(schedule_row_work(r, t, c, work, s, error));
    cut_walk(r, t, c, walk_of(r, l, c, role), s);
    return CLATTN_OK;
}

static clattn_status schedule_keys(const recipe *r, const target *t, const layer *l, const call *c,
                                   schedule *s, clattn_error *error) {
    if (r->keeps_dkv_in_workspace) {
        const int rows = count_splits(r, t, l, c) > 1 ? c->args.kv_len : 0;
        TRY(schedule_row_work(r, t, c, light_rows(r, gqa_group_of(l), rows), s, error));
        s->grid.splits = (u32)count_sets(r, t, l, c);
    } else {
        TRY(schedule_tiles(r, t, l, c, KERNEL_KEY_GRADIENTS, s, error));
    }
    /* Under a causal mask the first keys have the most queries. */
    s->grid.heaviest_first = 0;
    return CLATTN_OK;
}

/* A row's dS add up to a known sum only if query_gradients has met all of its keys. */
static clattn_status schedule_drift(const recipe *r, const target *t, const call *c, kernel_role role,
                                    schedule *s, clattn_error *error) {
    const bool is_known = r->kernels[role] && !c->args.merged && !c->args.draft_steps;
    row_work work = light_rows(r, 1, is_known ? c->args.q_len : 0);
    work.may_pack = true;
    return schedule_row_work(r, t, c, work, s, error);
}

clattn_status schedule_dbias(const recipe *r, const target *t, const layer *l, const call *c, schedule *s,
                             clattn_error *error) {
    const uint64_t *extents = c->operands[OPERAND_DBIAS].extents;
    const uint64_t rows = extents[BATCH_AXIS] * extents[HEAD_AXIS] * extents[ROW_AXIS],
                   groups = rows * (uint64_t)DIVIDE_UP(slot_count(&c->args), DBIAS_COLUMNS);
    /* A pair's dot products share no loads, which makes them several times slower than a tile's. */
    enum { SLOWNESS = 8 };
    const double queries = (double)c->args.batch * l->heads * c->args.q_len / (double)rows,
                 products = queries * DBIAS_COLUMNS * (l->head_dim + l->value_dim);
    if (groups > INT32_MAX)
        return FAIL(error, CLATTN_TOO_LARGE, "dbias takes more than the %d work-groups that a call may have",
                    INT32_MAX);
    if (t->loop_limit && products / r->items > t->loop_limit)
        return FAIL(
            error, CLATTN_TOO_LARGE,
            "dbias sums over %.0f queries, which is past this driver's limit of %d rounds for all loops",
            queries, t->loop_limit);
    *s = (schedule){.items = r->items,
                    .signature = r->signature,
                    .per_launch = groups_per_launch(r, t, c, (i64)fmin(products * SLOWNESS, 0x1p50)),
                    .grid.groups = (u32)groups};
    return CLATTN_OK;
}

clattn_status schedule_backward(const recipe *r, const target *t, const layer *l, const call *c,
                                kernel_role role, schedule *s, clattn_error *error) {
    const int draft_rows = c->args.draft_steps ? c->args.q_len : 0;
    switch (role) {
    case KERNEL_QUERY_GRADIENTS:
        return r->keeps_dkv_in_workspace ? schedule_splits(r, t, l, c, s, error)
                                         : schedule_tiles(r, t, l, c, role, s, error);
    case KERNEL_KEY_GRADIENTS:
        return schedule_keys(r, t, l, c, s, error);
    case KERNEL_REMOVE_DRIFT:
        return schedule_drift(r, t, c, role, s, error);
    case KERNEL_DRAFT_GRADIENTS:
        return schedule_row_work(r, t, c, light_rows(r, gqa_group_of(l), draft_rows), s, error);
    case KERNEL_SINK_GRADIENTS:
        *s = (schedule){.items = r->items,
                        .signature = r->signature,
                        .per_launch = (uint32_t)t->info.compute_units,
                        .grid.groups = has_operand(c, OPERAND_DSINKS) ? (u32)l->heads : 0};
        return CLATTN_OK;
    default:
        return schedule_row_work(r, t, c, rows_from_lse(r, l, c), s, error);
    }
}
