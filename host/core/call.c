#include "host/core/call.h"

#include <math.h>

#include "host/core/operand.h"
#include "host/core/sized.h"

static clattn_status describe_rules(const clattn_args *a, mask_rules *rules, clattn_error *error) {
    const bool prefixes = a->prefixes.buffer || a->prefixes.host;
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

    *rules = (mask_rules){.causal = a->causal || a->window || a->prefix || prefixes,
                          .align_start = a->align == CLATTN_ALIGN_START,
                          .q_offset = a->q_offset,
                          .left = distances.left,
                          .right = distances.right,
                          .keep_first = a->keep_first,
                          .chunk = a->chunk,
                          .prefix = a->prefix};
    return CLATTN_OK;
}

static int entry_on_host(const call *c, int array, int b, int otherwise) {
    const int32_t *entries = row_on_host(&c->operands[array], 0, 0, 0);
    return entries ? entries[b] : otherwise;
}

sequence sequence_on_host(const call *c, int b) {
    const sequence_entries defaults = default_entries(&c->args);
    return sequence_from(&c->args,
                         (sequence_entries){entry_on_host(c, OPERAND_Q_LENS, b, defaults.q_len),
                                            entry_on_host(c, OPERAND_KV_LENS, b, defaults.kv_len),
                                            entry_on_host(c, OPERAND_LEFT_PAD, b, defaults.left_pad),
                                            entry_on_host(c, OPERAND_PREFIXES, b, defaults.prefix)});
}

static clattn_status check_entry(const call *c, int array, int b, int most, const char *limit,
                                 clattn_error *error) {
    const int entry = entry_on_host(c, array, b, 0);
    if (entry < 0 || entry > most)
        return INVALID(error, "%s[%d] is %d, but must be from 0 to %d%s", c->operands[array].name, b, entry,
                       most, limit);
    return CLATTN_OK;
}

static clattn_status describe_sequences(const clattn_args *a, call *c, clattn_error *error) {
    TRY(describe_array("q_lens", &a->q_lens, a->batch, &c->operands[OPERAND_Q_LENS], error));
    TRY(describe_array("kv_lens", &a->kv_lens, a->batch, &c->operands[OPERAND_KV_LENS], error));
    TRY(describe_array("left_pad", &a->left_pad, a->batch, &c->operands[OPERAND_LEFT_PAD], error));
    TRY(describe_array("prefixes", &a->prefixes, a->batch, &c->operands[OPERAND_PREFIXES], error));
    const bool any_on_host = a->q_lens.host || a->kv_lens.host || a->left_pad.host || a->prefixes.host;
    for (int b = 0; any_on_host && b < a->batch; b++) {
        TRY(check_entry(c, OPERAND_Q_LENS, b, a->q_len, ", the rows of q", error));
        TRY(check_entry(c, OPERAND_LEFT_PAD, b, a->kv_len, ", the rows of k", error));
        const int slots = a->kv_len - entry_on_host(c, OPERAND_LEFT_PAD, b, 0);
        TRY(check_entry(c, OPERAND_KV_LENS, b, slots, ", the rows of k less any left_pad", error));
        TRY(check_entry(c, OPERAND_PREFIXES, b, INT32_MAX, "", error));
    }
    return CLATTN_OK;
}

static clattn_status read_mask(const clattn_args *args, clattn_args *a, call *c, clattn_error *error) {
    REQUIRE(args, error);
    TRY(read_sized("args", args, a, sizeof *a, error));
    TRY(check_range("batch", a->batch, 0, CLATTN_MAX_LENGTH, error));
    TRY(check_range("q_len", a->q_len, 0, CLATTN_MAX_LENGTH, error));
    TRY(check_range("kv_len", a->kv_len, 0, CLATTN_MAX_LENGTH, error));
    *c = (call){.args = {.batch = a->batch, .q_len = a->q_len, .kv_len = a->kv_len}};
    TRY(describe_rules(a, &c->args.rules, error));
    return describe_sequences(a, c, error);
}

clattn_status describe_mask(const clattn_args *args, call *c, clattn_error *error) {
    clattn_args a;
    return read_mask(args, &a, c, error);
}

static clattn_status describe_tensors(const layer *l, const clattn_args *a, call *c, clattn_error *error) {
    const size_t q_bytes = clattn_type_bytes(l->type, 1);
    const struct {
        const char *name;
        const clattn_tensor *tensor;
        int heads, rows, columns, role;
        size_t element_bytes;
    } tensors[TENSOR_COUNT] = {
        [OPERAND_Q] = {"q", &a->q, l->heads, a->q_len, l->head_dim, INPUT, q_bytes},
        [OPERAND_K] = {"k", &a->k, l->kv_heads, a->kv_len, l->head_dim, INPUT,
                       clattn_type_bytes(l->k_type, 1)},
        [OPERAND_V] = {"v", &a->v, l->kv_heads, a->kv_len, l->value_dim, INPUT,
                       clattn_type_bytes(l->v_type, 1)},
        [OPERAND_OUT] = {"out", &a->out, l->heads, a->q_len, l->value_dim, OUTPUT, q_bytes},
        [OPERAND_LSE] = {"lse", &a->lse, l->heads, a->q_len, 1, OUTPUT | OPTIONAL, sizeof(float)},
        [OPERAND_MASK] = {"mask", &a->mask, l->heads, a->q_len, a->kv_len, INPUT | OPTIONAL, 1},
        [OPERAND_BIAS] = {"bias", &a->bias, l->heads, a->q_len, a->kv_len, INPUT | OPTIONAL,
                          clattn_type_bytes(l->bias_type, 1)},
    };
    for (int n = 0; n < TENSOR_COUNT; n++) {
        const tensor_shape shape = {a->batch, tensors[n].heads, tensors[n].rows, tensors[n].columns,
                                    tensors[n].element_bytes};
        TRY(describe_tensor(tensors[n].name, tensors[n].tensor, shape, tensors[n].role, &c->operands[n],
                            error));
    }
    return CLATTN_OK;
}

static clattn_status describe_score(const layer *l, const clattn_args *a, call *c, clattn_error *error) {
    if (!isfinite(a->scale))
        return INVALID(error, "scale is not finite");
    if (!isfinite(a->softcap) || a->softcap < 0)
        return INVALID(error, "softcap must be finite and positive, or 0 for none");
    c->args.scale = a->scale != 0 ? a->scale : (float)(1 / sqrt(l->head_dim));
    c->args.softcap = a->softcap;

    TRY(describe_array("alibi", &a->alibi, l->heads, &c->operands[OPERAND_ALIBI], error));
    TRY(describe_array("sinks", &a->sinks, l->heads, &c->operands[OPERAND_SINKS], error));
    const float *slopes = row_on_host(&c->operands[OPERAND_ALIBI], 0, 0, 0);
    const float *sinks = row_on_host(&c->operands[OPERAND_SINKS], 0, 0, 0);
    for (int h = 0; (slopes || sinks) && h < l->heads; h++) {
        if (slopes && !isfinite(slopes[h]))
            return INVALID(error, "alibi[%d] is not finite", h);
        if (sinks && !(sinks[h] < INFINITY))
            return INVALID(error, "sinks[%d] must be finite, or -inf for none", h);
    }
    return CLATTN_OK;
}

static clattn_status check_features(const layer *l, const call *c, clattn_error *error) {
    const struct {
        bool used;
        uint32_t feature;
        const char *argument, *name;
    } needs[] = {
        {c->args.softcap > 0, CLATTN_WITH_SOFTCAP, "softcap", "CLATTN_WITH_SOFTCAP"},
        {c->operands[OPERAND_ALIBI].span > 0, CLATTN_WITH_ALIBI, "alibi", "CLATTN_WITH_ALIBI"},
        {c->operands[OPERAND_MASK].span > 0, CLATTN_WITH_MASK, "mask", "CLATTN_WITH_MASK"},
        {c->operands[OPERAND_BIAS].span > 0, CLATTN_WITH_BIAS, "bias", "CLATTN_WITH_BIAS"},
    };
    for (size_t n = 0; n < LENGTH_OF(needs); n++)
        if (needs[n].used && !(l->features & needs[n].feature))
            return INVALID(error, "%s is given, but the plan's features lack %s", needs[n].argument,
                           needs[n].name);
    return CLATTN_OK;
}

clattn_status describe_call(const layer *l, const clattn_args *args, call *c, clattn_error *error) {
    clattn_args a;
    TRY(read_mask(args, &a, c, error));
    c->args.heads = l->heads;
    c->args.kv_heads = l->kv_heads;
    TRY(describe_tensors(l, &a, c, error));
    TRY(describe_score(l, &a, c, error));
    return check_features(l, c, error);
}

clattn_status require_on_host(const call *c, clattn_error *error) {
    for (int n = 0; n < OPERAND_COUNT; n++)
        if (c->operands[n].buffer)
            return INVALID(error, "%s is in a buffer, but this function needs it on the host",
                           c->operands[n].name);
    return CLATTN_OK;
}
