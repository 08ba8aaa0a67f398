#include "host/families/grid.h"

#include <inttypes.h>

#include "cl/shared/workspace.h"

enum {
    LIGHT_ROWS = 64,
    SPLITS_PER_UNIT = 8, /* enough to keep a GPU's memory busy with one sequence */
    BUNDLES_PER_UNIT = 2,
    MOST_SPLITS = 256,
    ROUND_BYTES = 36 << 20, /* of partial results: enough to fill a large GPU */
    MOST_ROUNDS = 8,        /* a round of short sequences leaves a GPU idle */
    RAGGED_TILES = 4,       /* two ranges of keys have three ragged ends */
    SOFTMAX_PRODUCTS = 16   /* what a pair's weight costs */
};

i64 most_keys(const call *c, int queries) {
    const mask_rules *rules = &c->args.rules;
    const bool ends_at_query = rules->causal && !rules->prefix && !has_operand(c, OPERAND_PREFIXES);
    const i64 right = ends_at_query ? 0 : rules->right;
    if (rules->left < 0 || right < 0)
        return c->args.kv_len;
    return lesser(rules->left + right + rules->keep_first + queries, c->args.kv_len);
}

walk walk_over(const recipe *r, i64 length, int products) {
    const int step = (int)greater(r->tiles.size[TILE_KEYS], 1);
    return (walk){length / step + RAGGED_TILES,
                  (i64)r->tiles.size[TILE_ROWS] * step * (products + SOFTMAX_PRODUCTS)};
}

static walk walk_of_attention(const recipe *r, const layer *l, const call *c, u32 splits) {
    return walk_over(r, most_keys(c, r->tiles.size[TILE_ROWS]) / splits, l->head_dim + l->value_dim);
}

uint64_t attention_pause_bytes(const recipe *r, const target *t, const layer *l, const call *c) {
    return pause_bytes(r, t, walk_of_attention(r, l, c, 1));
}

/* Completes a grid that has its gqa_group, rows, parts and sequences. `lines` is the tiles' heads in one
 * sequence, and `rows` those of each. */
static clattn_status deal_tiles(const target *t, const call *c, int lines, i64 rows, bool may_pack,
                                tile_grid *grid, clattn_error *error) {
    const i64 padded_tiles = DIVIDE_UP(rows, grid->tile_rows);
    const i64 packed_rows = (i64)c->args.q_tokens * grid->gqa_group;
    const i64 packed_tiles = packed_rows / grid->tile_rows + c->args.batch;
    grid->packed = may_pack && grid->sequences == (u32)c->args.batch && has_operand(c, OPERAND_CU_Q) &&
                   packed_tiles / c->args.batch < padded_tiles;
    const i64 tile_count = grid->packed ? packed_tiles : padded_tiles,
              heads = (i64)lines * (grid->packed ? 1 : grid->sequences);
    const i64 per_head = tile_count * grid->parts;
    if (greater(packed_rows, (i64)c->args.q_len * grid->gqa_group) > CLATTN_MAX_LENGTH)
        return FAIL(error, CLATTN_TOO_LARGE,
                    "q_len or q_tokens, times the %" PRIu32 " heads that share a key head, is more than %d",
                    grid->gqa_group, CLATTN_MAX_LENGTH);
    if (heads > INT32_MAX / per_head)
        return FAIL(error, CLATTN_TOO_LARGE,
                    "batch %d with %d heads of %" PRId64
                    " tiles is more than the %d work-groups that a call may have",
                    c->args.batch, lines, per_head, INT32_MAX);

    /* A GPU hands out groups one by one, so the light ones should come last. CPU runtimes hand out long runs
     * at first and single groups at the end, which balances better with the heavy ones last. */
    const bool cpu = t->info.kind == CLATTN_CPU;
    grid->tiles = (u32)tile_count;
    grid->band =
        cpu ? 1 : (u32)lesser(heads, DIVIDE_UP((i64)GROUPS_PER_UNIT * t->info.compute_units, per_head));
    grid->heaviest_first = !cpu;
    grid->groups = (u32)(heads * per_head);
    return CLATTN_OK;
}

/* The key heads whose rows fit in one tile. */
static i64 largest_bundle(const recipe *r, const layer *l, int queries) {
    const i64 rows = ROUND_UP((i64)queries * gqa_group_of(l), TALLEST_BLOCK(r->tiles.size[TILE_BLOCK]));
    return r->bundles ? greater(1, lesser(r->tiles.size[TILE_ROWS] / rows, l->kv_heads)) : 1;
}

/* Where this bound is below the device's, it is above every sequence's own count. So it changes no result. */
static int most_splits(const recipe *r, const target *t, const layer *l, const call *c) {
    if (!r->few || (c->args.q_len > r->few && !has_query_lengths(c)))
        return 1;
    const int keys = r->tiles.size[TILE_KEYS];
    const i64 tile_count =
        lesser(most_keys(c, r->few) / keys + RAGGED_TILES, DIVIDE_UP(c->args.kv_len, keys));
    /* A work-group that takes a bundle, or all queries at once, is heavier, and has more partial results. */
    const i64 per_unit = (t->info.kind == CLATTN_CPU ? GROUPS_PER_UNIT : SPLITS_PER_UNIT) /
                         (r->packs_queries || r->bundles ? 2 : 1);
    /* No result may depend on the layout, so there are always enough splits for the largest bundle. */
    const i64 groups = DIVIDE_UP(l->kv_heads, largest_bundle(r, l, 1));
    const i64 device_splits = lesser(MOST_SPLITS, DIVIDE_UP(per_unit * t->info.compute_units, groups));
    return (int)greater(1, lesser(device_splits, DIVIDE_UP(tile_count, r->tiles.size[TILE_SPLIT] / keys)));
}

static i64 partial_bytes_of_sequence(const recipe *r, const target *t, const layer *l, const call *c) {
    const i64 splits = most_splits(r, t, l, c),
              rows = (i64)l->heads * partial_rows_per_head(&c->args, r->few);
    return splits == 1 ? 0 : rows * splits * (l->value_dim + AFTER_ACC_FLOATS) * (i64)sizeof(float);
}

/* Not rounded to whole sequences, so that shorter caches never need more. */
uint64_t partial_bytes(const recipe *r, const target *t, const layer *l, const call *c) {
    const i64 each = partial_bytes_of_sequence(r, t, l, c), batch = c->args.batch;
    if (each && batch > INT64_MAX / each)
        return INT64_MAX;
    return (uint64_t)lesser(batch * each, greater(ROUND_BYTES, DIVIDE_UP(batch, MOST_ROUNDS) * each));
}

static u32 sequences_per_round(const recipe *r, const target *t, const layer *l, const call *c) {
    const i64 each = partial_bytes_of_sequence(r, t, l, c), batch = c->args.batch;
    if (!each)
        return (u32)batch;
    const i64 rounds = DIVIDE_UP(batch, greater((i64)partial_bytes(r, t, l, c) / each, 1));
    return (u32)DIVIDE_UP(batch, rounds);
}

bool next_round(const call *c, schedule *s) {
    tile_grid *grid = &s->grid;
    const u32 groups_of_sequence = grid->groups / grid->sequences;
    grid->first_sequence += grid->sequences;
    grid->sequences = (u32)lesser(grid->sequences, c->args.batch - (i64)grid->first_sequence);
    grid->groups = groups_of_sequence * grid->sequences;
    return grid->sequences > 0;
}

int even_tile_rows(const recipe *r, int rows, i64 least_tiles) {
    const i64 tile_count = greater(DIVIDE_UP(rows, r->tiles.size[TILE_ROWS]), least_tiles);
    return (int)greater(DIVIDE_UP(DIVIDE_UP(rows, r->row_step), tile_count), 1) * r->row_step;
}

/* A page or a token may hold its key heads side by side, and a CPU reads one long run of memory faster than
 * several short ones. Each head is computed as it would be alone, so this may depend on the batch. But heads
 * with masks of their own skip different tiles. */
static u32 heads_per_bundle(const recipe *r, const target *t, const layer *l, const call *c,
                            const tile_grid *grid, int queries) {
    const uint64_t *strides = c->operands[OPERAND_K].strides;
    const bool side_by_side = has_operand(c, OPERAND_PAGES) || strides[HEAD_AXIS] < strides[ROW_AXIS];
    if (!side_by_side || c->args.block_mask_heads > 1)
        return 1;
    const i64 groups = (i64)c->args.batch * l->kv_heads * grid->splits;
    i64 bundle =
        greater(1, lesser(largest_bundle(r, l, queries), groups / t->info.compute_units / BUNDLES_PER_UNIT));
    while (l->kv_heads % bundle)
        bundle--;
    return (u32)bundle;
}

/* The most queries of a sequence that the grid serves. */
static int most_queries(const call *c, const tile_grid *grid) {
    return grid->share.most ? (int)lesser(grid->share.most, c->args.q_len) : c->args.q_len;
}

clattn_status schedule_attention(const recipe *r, const target *t, const layer *l, const call *c,
                                 call_share share, schedule *s, clattn_error *error) {
    const int gqa_group = r->few ? gqa_group_of(l) : 1;
    const i64 least_tiles =
        DIVIDE_UP((i64)GROUPS_PER_UNIT * t->info.compute_units, (i64)c->args.batch * l->heads);
    *s = (schedule){.items = r->items,
                    .signature = r->signature,
                    .grid = {.gqa_group = (u32)gqa_group,
                             .tile_rows = (u32)even_tile_rows(r, c->args.q_len, least_tiles),
                             .splits = (u32)most_splits(r, t, l, c),
                             .sequences = sequences_per_round(r, t, l, c),
                             .few = r->few,
                             .share = share}};
    s->grid.parts = s->grid.splits * (u32)r->slices;
    cut_walk(r, t, c, walk_of_attention(r, l, c, s->grid.splits), s);
    const int queries = most_queries(c, &s->grid);
    s->grid.bundle = heads_per_bundle(r, t, l, c, &s->grid, queries);
    return deal_tiles(t, c, l->heads / gqa_group / (int)s->grid.bundle, (i64)queries * gqa_group, true,
                      &s->grid, error);
}

row_work light_rows(const recipe *r, int gqa_group, int rows) {
    return (row_work){
        .gqa_group = gqa_group, .rows = rows, .tile_rows = (int)greater(r->items, LIGHT_ROWS), .parts = 1};
}

row_work rows_from_lse(const recipe *r, const layer *l, const call *c) {
    row_work work = light_rows(r, 1, c->args.q_len);
    work.products_per_row = most_keys(c, 1) * l->head_dim * 8;
    work.may_pack = true;
    return work;
}

row_work rows_of_pairs(const call *c, int tile_rows) {
    /* Looking at a pair may cost as much as a short dot product. */
    return (row_work){.gqa_group = 1,
                      .rows = c->args.q_len,
                      .tile_rows = tile_rows,
                      .parts = 1,
                      .products_per_row = most_keys(c, tile_rows) * 64,
                      .visits_pairs = true};
}

clattn_status schedule_row_work(const recipe *r, const target *t, const call *c, row_work work, schedule *s,
                                clattn_error *error) {
    *s = (schedule){.items = r->items,
                    .signature = r->signature,
                    .per_launch = groups_per_launch(r, t, c, work.products_per_row * work.tile_rows),
                    .grid = {.gqa_group = (u32)work.gqa_group,
                             .bundle = 1,
                             .tile_rows = (u32)work.tile_rows,
                             .sequences = (u32)c->args.batch,
                             .parts = (u32)work.parts,
                             .splits = (u32)work.parts}};
    if (!c->args.batch || !work.rows)
        return CLATTN_OK;
    if (t->loop_limit && work.visits_pairs &&
        work.products_per_row * work.tile_rows / r->items > t->loop_limit / 2)
        return FAIL(error, CLATTN_TOO_LARGE,
                    "kv_len is %d, which takes kernel %s past this driver's limit of %d rounds for all loops",
                    c->args.kv_len, r->name, t->loop_limit);
    return deal_tiles(t, c, c->args.heads / work.gqa_group, work.rows, work.may_pack, &s->grid, error);
}

clattn_status schedule_combining(const recipe *r, const target *t, const call *c, const schedule *attention,
                                 schedule *s, clattn_error *error) {
    const tile_grid *split = &attention->grid;
    *s = (schedule){.items = r->items,
                    .signature = r->signature,
                    .grid = {.gqa_group = 1,
                             .bundle = 1,
                             .tile_rows = 1,
                             .parts = 1,
                             .splits = split->splits,
                             .first_sequence = split->first_sequence,
                             .sequences = split->sequences,
                             .few = split->few,
                             .share = split->share}};
    s->per_launch = groups_per_launch(r, t, c, 0);
    return deal_tiles(t, c, c->args.heads, most_queries(c, split), true, &s->grid, error);
}
