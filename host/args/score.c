#include "host/args/score.h"

#include <math.h>

clattn_status describe_stored_scale(const char *name, float given, clattn_type type, float *scale,
                                    clattn_error *error) {
    *scale = given != 0 ? given : 1;
    if (!isnormal(*scale) || *scale < 0)
        return INVALID(error, "%s must be finite, positive and not subnormal, or 0 for the default", name);
    if (*scale != 1 && type != CLATTN_F8_E4M3)
        return INVALID(error, "%s is given, but %c_type is %s, and only f8_e4m3 takes a scale", name, *name,
                       clattn_type_name(type));
    return CLATTN_OK;
}

clattn_status apply_stored_scales(float k_scale, float v_scale, call *c, clattn_error *error) {
    c->args.k_scale = k_scale;
    c->args.v_scale = v_scale;
    c->args.scale *= k_scale;
    return isfinite(c->args.scale) ? CLATTN_OK : INVALID(error, "scale times k_scale is not finite");
}

static clattn_status describe_bias_scales(const layer *l, const clattn_args *a, call *c,
                                          clattn_error *error) {
    const bool has_pairs = a->batch && a->q_len && a->kv_len;
    if (is_given(&a->bias_scales) && has_pairs && !has_operand(c, OPERAND_BIAS))
        return INVALID(error, "bias_scales is given without bias");
    TRY(describe_array("bias_scales", &a->bias_scales, l->heads, &c->operands[OPERAND_BIAS_SCALES], error));
    const float *scales = array_on_host(c, OPERAND_BIAS_SCALES);
    for (int h = 0; scales && h < l->heads; h++)
        if (!isfinite(scales[h]) || scales[h] <= 0)
            return INVALID(error, "bias_scales[%d] must be finite and positive", h);
    return CLATTN_OK;
}

clattn_status describe_score(const layer *l, const clattn_args *a, call *c, clattn_error *error) {
    if (!isfinite(a->scale))
        return INVALID(error, "scale is not finite");
    if (!isfinite(a->softcap) || a->softcap < 0)
        return INVALID(error, "softcap must be finite and positive, or 0 for none");
    c->args.scale = a->scale != 0 ? a->scale : (float)(1 / sqrt(l->head_dim));
    c->args.softcap = a->softcap;
    float k_scale, v_scale;
    TRY(describe_stored_scale("k_scale", a->k_scale, l->k_type, &k_scale, error));
    TRY(describe_stored_scale("v_scale", a->v_scale, l->v_type, &v_scale, error));
    TRY(apply_stored_scales(k_scale, v_scale, c, error));
    if (!(a->dropout >= 0 && a->dropout < 1))
        return INVALID(error, "dropout must be at least 0 and below 1");
    c->args.drop_below = (u32)(a->dropout * 0x1p32F);
    c->args.dropout_gain = 1 / (1 - a->dropout);
    c->args.seed = a->seed;

    TRY(describe_array("alibi", &a->alibi, l->heads, &c->operands[OPERAND_ALIBI], error));
    TRY(describe_array("sinks", &a->sinks, l->heads, &c->operands[OPERAND_SINKS], error));
    const float *slopes = array_on_host(c, OPERAND_ALIBI);
    const float *sinks = array_on_host(c, OPERAND_SINKS);
    for (int h = 0; (slopes || sinks) && h < l->heads; h++) {
        if (slopes && !isfinite(slopes[h]))
            return INVALID(error, "alibi[%d] is not finite", h);
        if (sinks && !(sinks[h] < INFINITY))
            return INVALID(error, "sinks[%d] must be finite, or -inf for none", h);
    }
    return describe_bias_scales(l, a, c, error);
}
