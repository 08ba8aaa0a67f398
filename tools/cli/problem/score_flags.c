#include "problem/score_flags.h"

#include "npy/npy.h"

#include <float.h>

const flag score_flag_table[] = {
    {"--scale", "X", "multiplies each dot product; default head size ** -0.5", REAL_AT(score_flags, scale)},
    {"--softcap", "X", "a score s becomes X * tanh(s / X); 0 is off", REAL_AT(score_flags, softcap)},
    {"--alibi", "FILE", "one ALiBi slope per query head", TEXT_AT(score_flags, alibi)},
    {"--bias-scales", "FILE", "one positive number per query head, which multiplies --bias",
     TEXT_AT(score_flags, bias_scales)},
    {"--sinks", "FILE", "one more logit per query head in the softmax's denominator",
     TEXT_AT(score_flags, sinks)},
    {0},
};

static bool read_per_head(const char *name, const char *path, int32_t heads, clattn_array *array,
                          scope *owner, clattn_error *error) {
    npy_array file;
    if (!path)
        return true;
    if (!npy_read(name, path, &file, owner, error))
        return false;
    if (npy_count(&file.shape) != (size_t)heads)
        return npy_refuse(&file, error, "its shape is %s, and one value for each of %d query heads is needed",
                          npy_format_shape(&file.shape).text, heads);
    return npy_convert(&file, CLATTN_F32, &array->host, owner, error);
}

bool score_flags_apply(const score_flags *flags, problem *work, scope *owner, clattn_error *error) {
    /* To the library a scale of 0 means the default. */
    work->args.scale = flags->scale.given && flags->scale.value == 0 ? FLT_MIN : flags->scale.value;
    work->args.softcap = flags->softcap.value;
    if (flags->softcap.value != 0)
        work->layer.features |= CLATTN_WITH_SOFTCAP;
    if (flags->alibi)
        work->layer.features |= CLATTN_WITH_ALIBI;
    if (flags->bias_scales && !problem_has(work, TENSOR_BIAS))
        return refuse(error, "--bias-scales needs --bias");
    if (flags->bias_scales)
        work->layer.features |= CLATTN_WITH_BIAS_SCALES;
    return read_per_head("--alibi", flags->alibi, work->layer.heads, &work->args.alibi, owner, error) &&
           read_per_head("--bias-scales", flags->bias_scales, work->layer.heads, &work->args.bias_scales,
                         owner, error) &&
           read_per_head("--sinks", flags->sinks, work->layer.heads, &work->args.sinks, owner, error);
}
