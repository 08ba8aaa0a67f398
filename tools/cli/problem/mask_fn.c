#include "problem/mask_fn.h"

#include "npy/npy.h"

#include <string.h>

const flag mask_fn_flag_table[] = {
    {"--mask-fn", "EXPR", "OpenCL C over the ints b h i p j and the array aux; false hides",
     TEXT_AT(mask_fn_flags, expression)},
    {"--aux", "FILE", "the int32 array aux; nothing checks the expression's reads of it",
     TEXT_AT(mask_fn_flags, aux)},
    {0},
};

bool mask_fn_apply(const mask_fn_flags *flags, problem *work, scope *owner, clattn_error *error) {
    work->layer.mask_fn = flags->expression;
    if (!flags->aux)
        return !flags->expression || !strstr(flags->expression, "aux") ||
               refuse(error, "--mask-fn reads aux, so it needs --aux FILE");
    if (!flags->expression)
        return refuse(error, "--aux needs --mask-fn, which reads it");

    npy_array file;
    if (!npy_read("--aux", flags->aux, &file, owner, error))
        return false;
    const size_t count = npy_count(&file.shape);
    if (count == 0 || count > CLATTN_MAX_LENGTH)
        return npy_refuse(&file, error, "it holds %zu values, not 1 to %d", count, CLATTN_MAX_LENGTH);
    work->args.aux_length = (int32_t)count;
    return npy_convert_integers(&file, &work->args.aux.host, owner, error);
}
