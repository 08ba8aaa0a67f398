#include "host/args/layer.h"

#include <inttypes.h>
#include <string.h>

#include "cl/shared/types.h"
#include "host/core/types.h"

enum { MOST_HEADS = 1 << 16, LONGEST_MASK_FN = 1 << 16 };

#define FEATURE(name)                                                                                        \
    { name, #name }

static const struct {
    uint32_t bit;
    const char *name;
} features[] = {
    FEATURE(CLATTN_WITH_SOFTCAP),     FEATURE(CLATTN_WITH_ALIBI),   FEATURE(CLATTN_WITH_MASK),
    FEATURE(CLATTN_WITH_BIAS),        FEATURE(CLATTN_WITH_PAGES),   FEATURE(CLATTN_WITH_RING),
    FEATURE(CLATTN_WITH_DECODE),      FEATURE(CLATTN_WITH_MERGE),   FEATURE(CLATTN_WITH_BACKWARD),
    FEATURE(CLATTN_WITH_DROPOUT),     FEATURE(CLATTN_WITH_WEIGHTS), FEATURE(CLATTN_WITH_DRAFTS),
    FEATURE(CLATTN_WITH_BIAS_SCALES), FEATURE(CLATTN_WITH_DBIAS),
};

bool allows_dense_rules(const layer *l) {
    return l->features & (CLATTN_WITH_MASK | CLATTN_WITH_BIAS) || l->mask_fn;
}

clattn_status require_feature(const layer *l, uint32_t feature, const char *user, clattn_error *error) {
    const uint32_t lacking = feature & ~l->features;
    for (size_t n = 0; lacking && n < LENGTH_OF(features); n++)
        if (lacking == features[n].bit)
            return INVALID(error, "%s needs %s, which the plan's features lack", user, features[n].name);
    return CLATTN_OK;
}

bool allows_weights_in(const layer *l, clattn_type type) {
    return l->compute_type != CLATTN_F32 && !(l->compute_type == CLATTN_F16 && type == CLATTN_BF16);
}

static clattn_status check_known(uint32_t bits, clattn_error *error) {
    for (size_t n = 0; n < LENGTH_OF(features); n++)
        bits &= ~features[n].bit;
    return bits ? INVALID(error, "features has the unknown bits 0x%" PRIx32, bits) : CLATTN_OK;
}

clattn_status describe_layer(const clattn_plan_options *options, layer *l, clattn_error *error) {
    l->heads = options->heads;
    l->kv_heads = options->kv_heads ? options->kv_heads : l->heads;
    l->head_dim = options->head_dim;
    l->value_dim = options->value_dim ? options->value_dim : l->head_dim;
    l->type = options->type ? options->type : CLATTN_F32;
    l->k_type = options->k_type ? options->k_type : l->type;
    l->v_type = options->v_type ? options->v_type : l->k_type;
    l->bias_type = options->bias_type ? options->bias_type : CLATTN_F32;
    l->compute_type = options->compute_type;
    l->features = options->features;
    l->mask_fn = options->mask_fn;

    TRY(check_range("heads", l->heads, 1, MOST_HEADS, error));
    TRY(check_range("kv_heads", l->kv_heads, 1, MOST_HEADS, error));
    if (l->heads % l->kv_heads)
        return INVALID(error, "heads (%d) is not a multiple of kv_heads (%d)", l->heads, l->kv_heads);
    TRY(check_range("head_dim", l->head_dim, 1, CLATTN_MAX_HEAD_DIM, error));
    TRY(check_range("value_dim", l->value_dim, 1, CLATTN_MAX_HEAD_DIM, error));
    TRY(check_plain_type("type", l->type, error));
    TRY(check_type("k_type", l->k_type, error));
    TRY(check_type("v_type", l->v_type, error));
    TRY(check_plain_type("bias_type", l->bias_type, error));
    if (l->compute_type && l->compute_type != CLATTN_Q8_0 &&
        check_plain_type("", l->compute_type, NULL) != CLATTN_OK)
        return INVALID(error, "compute_type is %d, but must be f32, f16, bf16 or q8_0", (int)l->compute_type);
    if (options->reserved)
        return INVALID(error, "reserved is %" PRId32 ", but must be 0", options->reserved);
    TRY(check_whole_blocks("head_dim", l->k_type, (size_t)l->head_dim, error));
    TRY(check_whole_blocks("value_dim", l->v_type, (size_t)l->value_dim, error));
    if (l->mask_fn && strnlen(l->mask_fn, LONGEST_MASK_FN + 1) > LONGEST_MASK_FN)
        return INVALID(error, "mask_fn is longer than %d bytes", LONGEST_MASK_FN);
    if (l->features & CLATTN_WITH_BACKWARD && (IS_QUANTISED(l->k_type) || IS_QUANTISED(l->v_type)))
        return FAIL(error, CLATTN_UNSUPPORTED,
                    "the backward pass does not take quantised keys or values: k_type is %s, and v_type %s",
                    clattn_type_name(l->k_type), clattn_type_name(l->v_type));
    if (l->features & CLATTN_WITH_DBIAS) {
        TRY(require_feature(l, CLATTN_WITH_BIAS, "CLATTN_WITH_DBIAS", error));
        TRY(require_feature(l, CLATTN_WITH_BACKWARD, "CLATTN_WITH_DBIAS", error));
    }
    return check_known(l->features, error);
}
