#include "host/args/describe.h"

#include "host/args/key_storage.h"
#include "host/args/score.h"
#include "host/args/sequences.h"
#include "host/core/sized.h"
#include "host/core/text.h"

static clattn_status describe_rules(const clattn_args *a, mask_rules *rules, clattn_error *error) {
    const bool prefixes = is_given(&a->prefixes);
    if (a->align != CLATTN_ALIGN_END && a->align != CLATTN_ALIGN_START)
        return INVALID(error, "align is %d, which is no clattn_align", (int)a->align);
    if (a->window && a->distances)
        return INVALID(error, "window and distances are two spellings of one rule: give only one");
    if (a->prefix && prefixes)
        return INVALID(error, "prefix and prefixes are both given: give only one");
    TRY(check_range("window", a->window, 0, INT32_MAX, error));
    TRY(check_range("prefix", a->prefix, 0, INT32_MAX, error));
    TRY(check_range("keep_first", a->keep_first, 0, INT32_MAX, error));
    TRY(check_range("chunk", a->chunk, 0, INT32_MAX, error));
    const clattn_distances distances = a->distances ? *a->distances : (clattn_distances){a->window - 1, -1};
    TRY(check_range("distances.left", distances.left, -1, INT32_MAX, error));
    TRY(check_range("distances.right", distances.right, -1, INT32_MAX, error));

    *rules = (mask_rules){.causal = a->causal || a->window || a->prefix || prefixes || a->draft_steps,
                          .align_start = a->align == CLATTN_ALIGN_START,
                          .q_offset = a->q_offset,
                          .left = distances.left,
                          .right = distances.right,
                          .keep_first = a->keep_first,
                          .chunk = a->chunk,
                          .prefix = a->prefix};
    return CLATTN_OK;
}

static clattn_status describe_drafts(const clattn_args *a, call *c, clattn_error *error) {
    TRY(check_range("draft_steps", a->draft_steps, 0, CLATTN_MAX_LENGTH, error));
    if ((i64)a->draft_steps * a->q_len > a->kv_len)
        return INVALID(error,
                       "draft_steps is %d, but kv_len (%d) does not hold that many blocks of q_len (%d) keys",
                       a->draft_steps, a->kv_len, a->q_len);
    if (a->draft_steps &&
        (is_given(&a->cu_q) || is_given(&a->cu_kv) || is_given(&a->page_table) || a->ring_slots))
        return INVALID(
            error,
            "draft_steps needs padded tensors: it goes with none of cu_q, cu_kv, page_table and ring_slots");
    c->args.draft_steps = a->q_len ? a->draft_steps : 0;
    c->args.kv_len -= a->draft_steps * a->q_len;
    return CLATTN_OK;
}

static clattn_status read_mask(const clattn_args *args, clattn_args *a, call *c, clattn_error *error) {
    REQUIRE(args, error);
    TRY(read_sized("args", args, a, sizeof *a, error));
    TRY(check_range("batch", a->batch, 0, CLATTN_MAX_LENGTH, error));
    TRY(check_range("q_len", a->q_len, 0, CLATTN_MAX_LENGTH, error));
    TRY(check_range("kv_len", a->kv_len, 0, CLATTN_MAX_LENGTH, error));
    *c = (call){.args = {.batch = a->batch, .q_len = a->q_len, .kv_len = a->kv_len}, .stop = a->stop};
    TRY(describe_rules(a, &c->args.rules, error));
    TRY(describe_drafts(a, c, error));
    return describe_sequences(a, c, error);
}

clattn_status describe_mask(const clattn_args *args, call *c, clattn_error *error) {
    clattn_args a;
    return read_mask(args, &a, c, error);
}

static clattn_status read_extents(const layer *l, const clattn_args *args, clattn_args *a, call *c,
                                  clattn_error *error) {
    TRY(read_mask(args, a, c, error));
    c->args.heads = l->heads;
    c->args.kv_heads = l->kv_heads;
    return CLATTN_OK;
}

static clattn_status read_visibility(const layer *l, const clattn_args *args, clattn_args *a, call *c,
                                     clattn_error *error) {
    TRY(read_extents(l, args, a, c, error));
    c->args.with_mask_fn = l->mask_fn != NULL;
    const tensor_shape bytes = {a->batch, l->heads, a->q_len, (uint64_t)a->kv_len, 1};
    TRY(describe_tensor("mask", &a->mask, bytes, INPUT | OPTIONAL, &c->operands[OPERAND_MASK], error));
    TRY(describe_tensor("bias", &a->bias, shape_of(a->batch, l->heads, a->q_len, a->kv_len, l->bias_type),
                        INPUT | OPTIONAL, &c->operands[OPERAND_BIAS], error));

    const bool aux = is_given(&a->aux);
    TRY(check_range("aux_length", a->aux_length, aux, aux ? INT32_MAX : 0, error));
    TRY(describe_array("aux", &a->aux, a->aux_length, &c->operands[OPERAND_AUX], error));
    if (aux && !l->mask_fn)
        return INVALID(error, "aux is given, but the plan has no mask_fn");
    if (!aux && l->mask_fn && mentions(l->mask_fn, "aux"))
        return INVALID(error, "aux is missing, but the plan's mask_fn reads it");

    const bool per_head = c->operands[OPERAND_MASK].strides[HEAD_AXIS] ||
                          c->operands[OPERAND_BIAS].strides[HEAD_AXIS] ||
                          (l->mask_fn && mentions(l->mask_fn, "h"));
    c->args.block_mask_heads = per_head ? l->heads : 1;
    c->operands[OPERAND_BLOCK_MASK] = operand_in("summary", a->summary, 0, 0);
    return CLATTN_OK;
}

/* Packed tensors have one run of tokens in place of the batch. `dense` is what a named layout then means. */
static clattn_status describe_packed(const char *name, clattn_tensor tensor, tensor_shape shape, int role,
                                     int tokens, clattn_layout dense, operand *o, clattn_error *error) {
    if (tokens >= 0) {
        shape.batch = shape.batch > 0;
        shape.rows = tokens;
        if (tensor.layout == CLATTN_BHSD || tensor.layout == CLATTN_BSHD)
            tensor.layout = dense;
    }
    return describe_tensor(name, &tensor, shape, role, o, error);
}

/* Q, K, V, the output and lse, or their gradients. */
typedef struct tensor_set {
    struct {
        const char *name;
        const clattn_tensor *tensor;
        int which, role;
    } q, k, v, out, lse;
} tensor_set;

static clattn_status describe_tensors(const layer *l, const clattn_args *a, tensor_set set, call *c,
                                      clattn_error *error) {
    const int q_tokens = is_given(&a->cu_q) ? a->q_tokens : -1,
              kv_tokens = is_given(&a->cu_kv) ? a->kv_tokens : -1;
    const int blocks = a->page_size ? a->page_count : a->batch;
    const int slots = a->page_size ? a->page_size : a->ring_slots ? a->ring_slots : a->kv_len;
#define DESCRIBE(x, shape, tokens, dense)                                                                    \
    describe_packed(set.x.name, *set.x.tensor, shape, set.x.role, tokens, dense, &c->operands[set.x.which],  \
                    error)
    TRY(DESCRIBE(q, shape_of(a->batch, l->heads, a->q_len, l->head_dim, l->type), q_tokens, CLATTN_BSHD));
    TRY(DESCRIBE(k, shape_of(blocks, l->kv_heads, slots, l->head_dim, l->k_type), kv_tokens, CLATTN_BSHD));
    TRY(DESCRIBE(v, shape_of(blocks, l->kv_heads, slots, l->value_dim, l->v_type), kv_tokens, CLATTN_BSHD));
    TRY(DESCRIBE(out, shape_of(a->batch, l->heads, a->q_len, l->value_dim, l->type), q_tokens, CLATTN_BSHD));
    return DESCRIBE(lse, shape_of(a->batch, l->heads, a->q_len, 1, CLATTN_F32), q_tokens, CLATTN_BHSD);
}

static clattn_status check_features(const layer *l, const call *c, clattn_error *error) {
    const struct {
        bool used;
        uint32_t feature;
        const char *argument;
    } needs[] = {
        {c->args.softcap > 0, CLATTN_WITH_SOFTCAP, "softcap"},
        {has_operand(c, OPERAND_ALIBI), CLATTN_WITH_ALIBI, "alibi"},
        {has_operand(c, OPERAND_MASK), CLATTN_WITH_MASK, "mask"},
        {has_operand(c, OPERAND_BIAS), CLATTN_WITH_BIAS, "bias"},
        {has_operand(c, OPERAND_BIAS_SCALES), CLATTN_WITH_BIAS_SCALES, "bias_scales"},
        {c->args.page_size.value > 0, CLATTN_WITH_PAGES, "page_table"},
        {c->args.ring_turn.value > 0, CLATTN_WITH_RING, "ring_slots"},
        {c->args.drop_below > 0, CLATTN_WITH_DROPOUT, "dropout"},
        {has_operand(c, OPERAND_WEIGHTS), CLATTN_WITH_WEIGHTS, "weights"},
    };
    for (size_t n = 0; n < LENGTH_OF(needs); n++)
        if (needs[n].used)
            TRY(require_feature(l, needs[n].feature, needs[n].argument, error));
    return CLATTN_OK;
}

clattn_status describe_visibility(const layer *l, const clattn_args *args, call *c, clattn_error *error) {
    clattn_args a;
    TRY(read_visibility(l, args, &a, c, error));
    return check_features(l, c, error);
}

/* `results` is the role of the output and lse. */
static clattn_status read_call(const layer *l, const clattn_args *a, int results, call *c,
                               clattn_error *error) {
    const tensor_set set = {{"q", &a->q, OPERAND_Q, INPUT},
                            {"k", &a->k, OPERAND_K, INPUT},
                            {"v", &a->v, OPERAND_V, INPUT},
                            {"out", &a->out, OPERAND_OUT, results},
                            {"lse", &a->lse, OPERAND_LSE, results == OUTPUT ? OUTPUT | OPTIONAL : results}};
    TRY(describe_storage(l, a, c, error));
    TRY(describe_tensors(l, a, set, c, error));
    TRY(describe_score(l, a, c, error));
    if (a->draft_steps)
        TRY(require_feature(l, CLATTN_WITH_DRAFTS, "draft_steps", error));
    return check_features(l, c, error);
}

clattn_status describe_call(const layer *l, const clattn_args *args, call *c, clattn_error *error) {
    clattn_args a;
    TRY(read_visibility(l, args, &a, c, error));
    TRY(describe_tensor("weights", &a.weights, shape_of(a.batch, l->heads, a.q_len, a.kv_len, l->type),
                        OUTPUT | OPTIONAL, &c->operands[OPERAND_WEIGHTS], error));
    TRY(read_call(l, &a, OUTPUT, c, error));
    if ((a.draft_steps || has_operand(c, OPERAND_WEIGHTS)) && has_operand(c, OPERAND_OUT) &&
        !has_operand(c, OPERAND_LSE))
        return INVALID(error, "lse is missing, but %s needs it", a.draft_steps ? "draft_steps" : "weights");
    return CLATTN_OK;
}

/* An axis that is summed over has one row. */
static clattn_status describe_dbias(const layer *l, const clattn_args *a, const clattn_tensor *dbias, call *c,
                                    clattn_error *error) {
    if (!dbias->buffer && !dbias->host)
        return CLATTN_OK;
    TRY(require_feature(l, CLATTN_WITH_DBIAS, "dbias", error));
    if (!a->bias.buffer && !a->bias.host && a->batch && a->q_len)
        return INVALID(error, "dbias is given without bias");
    const bool dense = dbias->layout != CLATTN_STRIDED;
    const tensor_shape shape =
        shape_of(dense || dbias->batch_stride ? a->batch : 1, dense || dbias->head_stride ? l->heads : 1,
                 dense || dbias->row_stride ? a->q_len : 1, a->kv_len, l->bias_type);
    return describe_tensor("dbias", dbias, shape, OUTPUT, &c->operands[OPERAND_DBIAS], error);
}

clattn_status describe_backward(const layer *l, const clattn_args *args, const clattn_gradients *gradients,
                                call *c, clattn_error *error) {
    clattn_args a;
    clattn_gradients g;
    TRY(read_visibility(l, args, &a, c, error));
    if (is_given(&a.page_table) || a.ring_slots)
        return FAIL(error, CLATTN_UNSUPPORTED, "%s is given, but the backward pass does not take %s keys",
                    a.ring_slots ? "ring_slots" : "page_table", a.ring_slots ? "a ring's" : "paged");
    TRY(read_call(l, &a, INPUT, c, error));
    REQUIRE(gradients, error);
    TRY(read_sized("gradients", gradients, &g, sizeof g, error));
    if (is_given(&g.dsinks) && !is_given(&a.sinks))
        return INVALID(error, "dsinks is given without sinks");
    c->args.merged = g.merged;
    const tensor_set set = {{"dq", &g.dq, OPERAND_DQ, OUTPUT},
                            {"dk", &g.dk, OPERAND_DK, OUTPUT},
                            {"dv", &g.dv, OPERAND_DV, OUTPUT},
                            {"dout", &g.dout, OPERAND_DOUT, INPUT},
                            {"dlse", &g.dlse, OPERAND_DLSE, INPUT | OPTIONAL}};
    TRY(describe_tensors(l, &a, set, c, error));
    TRY(describe_dbias(l, &a, &g.dbias, c, error));
    return describe_output_array("dsinks", &g.dsinks, l->heads, &c->operands[OPERAND_DSINKS], error);
}

clattn_status describe_backward_extents(const layer *l, const clattn_args *args,
                                        const clattn_gradients *gradients, call *c, clattn_error *error) {
    clattn_args a;
    clattn_gradients g;
    TRY(read_extents(l, args, &a, c, error));
    /* No gradient takes room of its own, but one that is newer than this library might. */
    return read_sized("gradients", gradients, &g, sizeof g, error);
}

clattn_status describe_merge(const layer *l, const clattn_merge_args *args, call *c, clattn_error *error) {
    REQUIRE(args, error);
    TRY(require_feature(l, CLATTN_WITH_MERGE, "merging", error));
    clattn_merge_args a;
    TRY(read_sized("args", args, &a, sizeof a, error));
    TRY(check_range("batch", a.batch, 0, CLATTN_MAX_LENGTH, error));
    TRY(check_range("q_len", a.q_len, 0, CLATTN_MAX_LENGTH, error));

    *c = (call){.args = {.batch = a.batch, .heads = l->heads, .kv_heads = l->heads, .q_len = a.q_len}};
    const tensor_shape out = shape_of(a.batch, l->heads, a.q_len, l->value_dim, l->type),
                       lse = shape_of(a.batch, l->heads, a.q_len, 1, CLATTN_F32);
    TRY(describe_tensor("out_a", &a.out_a, out, INPUT, &c->operands[OPERAND_OUT_A], error));
    TRY(describe_tensor("lse_a", &a.lse_a, lse, INPUT, &c->operands[OPERAND_LSE_A], error));
    TRY(describe_tensor("out_b", &a.out_b, out, INPUT, &c->operands[OPERAND_OUT_B], error));
    TRY(describe_tensor("lse_b", &a.lse_b, lse, INPUT, &c->operands[OPERAND_LSE_B], error));
    TRY(describe_tensor("out", &a.out, out, OUTPUT, &c->operands[OPERAND_OUT], error));
    return describe_tensor("lse", &a.lse, lse, OUTPUT | OPTIONAL, &c->operands[OPERAND_LSE], error);
}

clattn_status describe_pairs(const call *c, const uint8_t *visible, int role, operand *o,
                             clattn_error *error) {
    const tensor_shape shape = {c->args.batch, c->args.heads, c->args.q_len, (uint64_t)slot_count(&c->args),
                                1};
    return describe_tensor("visible", &(clattn_tensor){.host = visible}, shape, role, o, error);
}
