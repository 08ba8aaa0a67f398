#include "host/ops/kv_cache_step.h"

#include "host/args/describe.h"
#include "host/args/key_storage.h"
#include "host/args/score.h"
#include "host/core/sized.h"
#include "host/ops/forward.h"
#include "host/runtime/submit.h"

/* One call. Its `call` describes the caller's block of tokens; each piece's is derived from that. */
typedef struct step {
    kv_cache *cache;
    bool appends, attends;
    int block_rows;
    int longest;    /* of the sequences' counts in the block */
    int piece_rows; /* the most tokens of a sequence that go through at once */
    int stored;     /* tokens of a sequence, at most, that may have reached the cache so far */
    bool has_padding;
} step;

static clattn_status refuse_foreign_fields(const clattn_args *a, clattn_error *error) {
    const struct {
        const char *name;
        bool used;
    } fields[] = {
        {"q_lens", is_given(&a->q_lens)},
        {"prefixes", is_given(&a->prefixes)},
        {"align", a->align != CLATTN_ALIGN_END},
        {"q_offset", a->q_offset != 0},
        {"window", a->window != 0},
        {"distances", a->distances != NULL},
        {"keep_first", a->keep_first != 0},
        {"draft_steps", a->draft_steps != 0},
        {"dropout", a->dropout != 0},
        {"weights", a->weights.buffer || a->weights.host},
        {"mask", a->mask.buffer || a->mask.host},
        {"bias", a->bias.buffer || a->bias.host},
        {"bias_scales", is_given(&a->bias_scales)},
        {"k_scale", a->k_scale != 0},
        {"v_scale", a->v_scale != 0},
        {"cu_q", is_given(&a->cu_q)},
        {"cu_kv", is_given(&a->cu_kv)},
        {"page_table", is_given(&a->page_table)},
        {"ring_slots", a->ring_slots != 0},
        {"summary", a->summary != NULL},
    };
    for (size_t n = 0; n < LENGTH_OF(fields); n++)
        if (fields[n].used)
            return INVALID(error, "%s is given, but a cache does not take it", fields[n].name);
    return CLATTN_OK;
}

/* The rows that count are read as a sequence's keys would be. */
static clattn_status find_block_rows(const clattn_args *a, step *s, clattn_error *error) {
    const clattn_args lengths = {.size = sizeof lengths,
                                 .batch = a->batch,
                                 .kv_len = s->block_rows,
                                 .left_pad = a->left_pad,
                                 .kv_lens = a->kv_lens};
    call c;
    TRY(describe_mask(&lengths, &c, error));
    TRY(require_on_host(&c, error));
    for (int b = 0; b < a->batch; b++) {
        const sequence own = sequence_on_host(&c, b);
        s->cache->block[b] = (block_rows){own.left_pad, own.kv_len};
        s->longest = (int)greater(s->longest, own.kv_len);
        s->has_padding |= own.kv_len < s->block_rows;
    }
    return CLATTN_OK;
}

static clattn_status check_sequence(const step *s, int b, int prefix, clattn_error *error) {
    const kv_cache *cache = s->cache;
    const int length = cache->sequences[b].length, count = cache->block[b].count;
    if (!s->appends && count > length)
        return INVALID(error, "q_len gives sequence %d %d queries, but it has only %d tokens", b, count,
                       length);
    if (!s->appends)
        return count ? check_window_is_held(cache, b, length - count, length, "q_len", error) : CLATTN_OK;
    if (count > cache->options.capacity - length)
        return FAIL(error, CLATTN_TOO_LARGE, "capacity is %d tokens, but sequence %d has %d and gets %d more",
                    cache->options.capacity, b, length, count);
    if (s->attends && count && check_window_is_held(cache, b, length, length, "", NULL) != CLATTN_OK)
        return INVALID(error, "sequence %d lost keys of its window to a call that failed: reset it", b);
    if (s->attends && count > s->piece_rows && prefix > length + s->piece_rows)
        return INVALID(
            error, "prefix is %d, but its tokens must go through in one piece, and the cache's step is %d",
            prefix, s->piece_rows);
    return CLATTN_OK;
}

static clattn_status describe_step(kv_cache *cache, const clattn_args *args, bool attends, step *s, call *c,
                                   clattn_error *error) {
    REQUIRE(args, error);
    clattn_args a;
    TRY(read_sized("args", args, &a, sizeof a, error));
    TRY(refuse_foreign_fields(&a, error));
    if (a.batch != cache->options.batch)
        return INVALID(error, "batch is %d, but the cache's is %d", a.batch, cache->options.batch);
    if (attends && a.kv_len != a.q_len && (a.kv_len || a.k.buffer || a.k.host))
        return INVALID(error, "kv_len is %d, but must be q_len (%d), or 0 with no k and v", a.kv_len,
                       a.q_len);

    layer incoming = cache->set->layer;
    incoming.k_type = incoming.v_type = cache->options.input_type;
    incoming.mask_fn = attends ? incoming.mask_fn : NULL;
    clattn_args block =
        attends
            ? a
            : (clattn_args){
                  .size = sizeof a, .batch = a.batch, .kv_len = a.kv_len, .k = a.k, .v = a.v, .stop = a.stop};
    block.left_pad = block.kv_lens = (clattn_array){0};
    block.causal = true;
    block.window = cache->options.window;
    block.keep_first = cache->options.keep_first;
    TRY(describe_call(&incoming, &block, c, error));
    TRY(apply_stored_scales(cache->options.k_scale, cache->options.v_scale, c, error));

    *s = (step){.cache = cache,
                .appends = a.kv_len > 0,
                .attends = attends,
                .block_rows = attends ? a.q_len : a.kv_len};
    TRY(find_block_rows(&a, s, error));
    s->piece_rows = cache->wraps && s->appends && attends ? cache->options.step : s->longest;
    for (int b = 0; b < a.batch; b++)
        TRY(check_sequence(s, b, block.prefix, error));
    return CLATTN_OK;
}

/* Pieces count from each sequence's own first token, so that neither padding nor its neighbours change its
 * result. Returns the piece's call, with the cache in the place of K and V. */
static call describe_piece(const step *s, const call *block, int first) {
    const kv_cache *cache = s->cache;
    const size_t batch = (size_t)cache->options.batch;
    call piece = *block;
    piece.args.q_len = piece.args.kv_len = 0;
    for (size_t b = 0; b < batch; b++) {
        const block_rows rows = cache->block[b];
        const int count = clamp_to(rows.count - first, s->piece_rows);
        const int length =
            cache->sequences[b].length + (s->appends ? (int)lesser(rows.count, first + count) : 0);
        cache->host_tables[PIECE_COUNTS * batch + b] = count;
        cache->host_tables[PIECE_LENGTHS * batch + b] = length;
        cache->host_tables[PIECE_STARTS * batch + b] = count ? rows.first + first : 0;
        piece.args.q_len = (int)greater(piece.args.q_len, count);
        piece.args.kv_len = (int)greater(piece.args.kv_len, length);
    }
    static const int operands[PIECE_TABLES] = {
        [PIECE_COUNTS] = OPERAND_Q_LENS, [PIECE_LENGTHS] = OPERAND_KV_LENS, [PIECE_STARTS] = OPERAND_Q_SKIP};
    for (size_t n = 0; n < PIECE_TABLES; n++)
        piece.operands[operands[n]] =
            operand_in("tables", cache->tables, n * batch * sizeof(int32_t), batch * sizeof(int32_t));
    piece.operands[OPERAND_K] = cache->k;
    piece.operands[OPERAND_V] = cache->v;
    piece.operands[OPERAND_WORKSPACE] = cache->workspace;
    if (cache->wraps)
        piece.args.ring_turn = divisor_of(cache->rows - cache->options.keep_first);
    return piece;
}

static clattn_status upload_tables(const kv_cache *cache, chain *ch, clattn_error *error) {
    const size_t bytes = PATTERN_ENTRIES * sizeof(int32_t);
    for (size_t at = 0; at < table_entries(cache); at += PATTERN_ENTRIES)
        TRY(fill_in_chain(ch, cache->tables, at * sizeof(int32_t), cache->host_tables + at, bytes, error));
    return CLATTN_OK;
}

static clattn_status enqueue_append(kv_cache *cache, chain *ch, const call *block, call piece,
                                    clattn_error *error) {
    piece.args.heads = piece.args.kv_heads;
    piece.operands[OPERAND_NEW_K] = block->operands[OPERAND_K];
    piece.operands[OPERAND_NEW_V] = block->operands[OPERAND_V];
    const row_work tokens = {.gqa_group = 1, .rows = piece.args.q_len, .tile_rows = 1, .parts = 1};
    return launch_small(cache->append, ch, &piece, tokens, error);
}

/* Attention over no keys writes what padding must hold. The pieces then overwrite the other rows. */
static clattn_status clear_outputs(kernel_set *set, chain *ch, call block, clattn_error *error) {
    block.args.kv_len = 0;
    return enqueue_forward(set, ch, &block, error);
}

static clattn_status enqueue_pieces(step *s, chain *ch, const call *block, clattn_error *error) {
    kv_cache *cache = s->cache;
    if (s->attends && s->has_padding)
        TRY(clear_outputs(cache->set, ch, *block, error));
    for (int first = 0; first < s->longest; first += s->piece_rows) {
        const call piece = describe_piece(s, block, first);
        TRY(upload_tables(cache, ch, error));
        if (s->appends) {
            s->stored = first + s->piece_rows;
            TRY(enqueue_append(cache, ch, block, piece, error));
        }
        if (s->attends)
            TRY(enqueue_forward(cache->set, ch, &piece, error));
    }
    return CLATTN_OK;
}

/* Passes on the status of a whole call. After a failure its tokens do not count, so that it can be repeated,
 * but the keys that they overwrote are gone. */
static clattn_status count_new_tokens(const step *s, clattn_status status) {
    kv_cache *cache = s->cache;
    const int keep_first = cache->options.keep_first;
    for (int b = 0; b < cache->options.batch; b++) {
        history *h = &cache->sequences[b];
        const int end = h->length + (int)lesser(cache->block[b].count, s->stored);
        if (status == CLATTN_OK)
            h->length = end;
        if (cache->wraps)
            h->oldest = (int)lesser(
                greater(h->oldest, oldest_in_ring(end, keep_first, cache->rows - keep_first)), h->length);
    }
    return status;
}

/* The next call must wait for what this one enqueued, whether or not that was all of it. */
static clattn_status remember_step(const step *s, chain *ch, clattn_error *error) {
    kv_cache *cache = s->cache;
    if (!ch->last || ch->watch) /* a call that waits leaves nothing behind */
        return CLATTN_OK;
    for (int b = 0; b < cache->options.batch; b++)
        cache->sequences[b].in_last = s->appends && cache->block[b].count > 0;
    return keep_last_event(ch, &cache->last, error);
}

static clattn_status enqueue_step(void *owner, chain *ch, const call *block, clattn_error *error) {
    step *s = owner;
    bool failed = false;
    if (s->cache->last)
        TRY(join_chain(ch, s->cache->last, &failed, error));
    for (int b = 0; failed && b < s->cache->options.batch; b++)
        if (s->cache->sequences[b].in_last)
            return FAIL(error, CLATTN_OPENCL_FAILED, LOST_TOKENS, b);
    const clattn_status status = enqueue_pieces(s, ch, block, error);
    const clattn_status kept = remember_step(s, ch, status == CLATTN_OK ? error : NULL);
    return status == CLATTN_OK ? kept : status;
}

clattn_status submit_step(kv_cache *cache, const clattn_args *args, bool attends, const clattn_launch *launch,
                          clattn_error *error) {
    clattn_launch own;
    step s;
    call c;
    TRY(read_launch(cache->set->device, launch, &own, error));
    TRY(describe_step(cache, args, attends, &s, &c, error));
    return count_new_tokens(&s, submit(cache->set->device, enqueue_step, &s, &c, &own, error));
}

clattn_status submit_step_from_host(kv_cache *cache, const clattn_args *args, bool attends,
                                    clattn_error *error) {
    step s;
    call c;
    TRY(describe_step(cache, args, attends, &s, &c, error));
    return count_new_tokens(&s, submit_from_host(cache->set->device, enqueue_step, &s, &c, error));
}
