#include "problem/dense.h"

#include "problem/sequences.h"

#include <string.h>

const flag dense_flag_table[] = {
    {"--mask", "FILE", "bool or 0 and 1, broadcast to [batch, heads, queries, keys]; 0 hides",
     TEXT_AT(dense_flags, mask)},
    {"--bias", "FILE", "floats, broadcast likewise and added to the scores; -inf hides",
     TEXT_AT(dense_flags, bias)},
    {0},
};

/* Numbers that are all 0 could be a bias that hides nothing, as well as a mask that hides everything. */
static bool check_mask(npy_array *mask, scope *owner, clattn_error *error) {
    if (mask->type != NPY_BOOL && !npy_convert_ones(mask, owner, error))
        return false;
    return mask->type == NPY_BOOL ||
           npy_refuse(mask, error, "a mask is bool, or 0s and at least one 1, and this is neither; %s",
                      npy_holds_floats(mask)
                          ? "if it is to be added to the scores, with -inf to hide a key, pass it as --bias"
                          : "convert it with astype(bool)");
}

bool dense_read(const dense_flags *flags, dense_files *files, scope *owner, clattn_error *error) {
    if (!npy_read("--mask", flags->mask, &files->mask, owner, error) ||
        !npy_read("--bias", flags->bias, &files->bias, owner, error) ||
        (files->mask.data && !check_mask(&files->mask, owner, error)))
        return false;
    if (files->bias.data && files->bias.type == NPY_BOOL)
        return npy_refuse(&files->bias, error, "it is bool, and a bias holds floats; pass it as --mask");
    return true;
}

int32_t dense_extent(const dense_files *files, int axis, int32_t fallback) {
    const int32_t mask = npy_extent_from_end(&files->mask.shape, axis);
    const int32_t bias = npy_extent_from_end(&files->bias.shape, axis);
    return mask > 1 ? mask : bias > 1 ? bias : fallback;
}

/* A tensor's last axis has no stride that could be 0, so repeating along the keys takes a copy. */
static const void *repeat_each(const char *elements, size_t count, size_t size, size_t times, scope *owner,
                               clattn_error *error) {
    char *repeated = scope_alloc(owner, count, size * (times ? times : 1), error);
    for (size_t i = 0; repeated && i < count * times; i++)
        memcpy(repeated + i * size, elements + i / times * size, size);
    return repeated;
}

static bool broadcast(const npy_array *file, const void *elements, size_t size, const problem *work,
                      clattn_tensor *tensor, scope *owner, clattn_error *error) {
    const npy_shape target = {4, {work->args.batch, work->layer.heads, work->args.q_len, work->args.kv_len}};
    for (int axis = 0; axis < target.rank; axis++) {
        const int32_t extent = npy_extent_from_end(&file->shape, axis);
        if (extent != 1 && extent != npy_extent_from_end(&target, axis))
            return npy_refuse(file, error,
                              "its shape %s does not broadcast to %s, [batch, heads, queries, keys]",
                              npy_format_shape(&file->shape).text, npy_format_shape(&target).text);
    }

    const size_t keys = (size_t)work->args.kv_len;
    if (npy_extent_from_end(&file->shape, 0) != work->args.kv_len)
        elements = repeat_each(elements, npy_count(&file->shape), size, keys, owner, error);
    *tensor = (clattn_tensor){.host = elements, .layout = CLATTN_STRIDED};
    uint64_t *const strides[] = {&tensor->row_stride, &tensor->head_stride, &tensor->batch_stride};
    uint64_t stride = keys * size;
    for (int axis = 1; axis < target.rank; axis++) {
        const int32_t extent = npy_extent_from_end(&file->shape, axis);
        *strides[axis - 1] = extent == 1 ? 0 : stride;
        stride *= (uint64_t)extent;
    }
    return elements || blame(error, "%s %s, repeated for every key", file->flag, file->path);
}

bool dense_apply(const dense_files *files, problem *work, scope *owner, clattn_error *error) {
    sequences_fit_bounds(&work->args, dense_extent(files, 1, 0), dense_extent(files, 0, 0));
    if (files->mask.data) {
        work->layer.features |= CLATTN_WITH_MASK;
        if (!broadcast(&files->mask, files->mask.data, 1, work, &work->args.mask, owner, error))
            return false;
    }
    if (files->bias.data) {
        work->layer.features |= CLATTN_WITH_BIAS;
        const void *floats;
        return npy_convert(&files->bias, CLATTN_F32, &floats, owner, error) &&
               broadcast(&files->bias, floats, sizeof(float), work, &work->args.bias, owner, error);
    }
    return true;
}
