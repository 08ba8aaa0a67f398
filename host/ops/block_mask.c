#include "host/ops/block_mask.h"

uint64_t block_mask_bytes(const kernel_set *set, const call *c) {
    const compiled_kernel *k = set->forward;
    if (!k || !k->entries[KERNEL_BLOCK_MASK] || !has_dense_rules(c) ||
        (!needs_forward_kernel(set, c) && set->decode->recipe.surveys))
        return 0;
    const uint64_t heads = (uint64_t)c->args.batch * (uint64_t)c->args.block_mask_heads;
    const uint64_t cells = (uint64_t)DIVIDE_UP(c->args.q_len, k->recipe.row_step) *
                           (uint64_t)DIVIDE_UP(c->args.kv_len, k->recipe.tiles.size[TILE_KEYS]);
    return cells && heads > INT64_MAX / cells ? INT64_MAX : heads * cells;
}

void size_block_mask(const kernel_set *set, call *c, bool wanted) {
    operand *o = &c->operands[OPERAND_BLOCK_MASK];
    const uint64_t bytes = o->buffer || wanted ? block_mask_bytes(set, c) : 0;
    if (!bytes) {
        *o = (operand){0};
        return;
    }
    *o = operand_in("summary", o->buffer, 0, bytes);
    c->args.cell_rows = set->forward->recipe.row_step;
    c->args.cell_keys = set->forward->recipe.tiles.size[TILE_KEYS];
}

clattn_status enqueue_block_mask(void *owner, chain *ch, const call *c, clattn_error *error) {
    const kernel_set *set = owner;
    if (!has_operand(c, OPERAND_BLOCK_MASK))
        return CLATTN_OK;
    const recipe *r = &set->forward->recipe;
    call heads_in_use = *c;
    heads_in_use.args.heads = heads_in_use.args.kv_heads = c->args.block_mask_heads;
    heads_in_use.operands[OPERAND_BIAS_SCALES] = (operand){0}; /* they hide nothing, and change no 0 */
    const target *t = &set->device->target;
    row_work work = rows_of_pairs(c, r->row_step);
    const i64 rows = (i64)c->args.batch * c->args.block_mask_heads * DIVIDE_UP(c->args.q_len, r->row_step);
    work.parts = (int)lesser(DIVIDE_UP((i64)GROUPS_PER_UNIT * t->info.compute_units, rows),
                             DIVIDE_UP(c->args.kv_len, r->tiles.size[TILE_KEYS]));
    schedule s;
    TRY(schedule_row_work(r, t, &heads_in_use, work, &s, error));
    return launch_kernel(set->forward, KERNEL_BLOCK_MASK, ch, &heads_in_use, &s, error);
}

typedef struct masked_pass {
    kernel_set *set;
    enqueue_fn enqueue;
} masked_pass;

static clattn_status enqueue_both(void *owner, chain *ch, const call *c, clattn_error *error) {
    const masked_pass *pass = owner;
    TRY(enqueue_block_mask(pass->set, ch, c, error));
    return pass->enqueue(pass->set, ch, c, error);
}

clattn_status submit_with_block_mask(kernel_set *set, enqueue_fn enqueue, call *c, clattn_error *error) {
    size_block_mask(set, c, true);
    if (c->operands[OPERAND_BLOCK_MASK].buffer)
        return submit_from_host(set->device, enqueue, set, c, error);
    return submit_from_host(set->device, enqueue_both, &(masked_pass){set, enqueue}, c, error);
}
