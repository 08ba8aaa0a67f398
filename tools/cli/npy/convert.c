#include "npy/npy.h"

#include "support/console.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { BLOCK = 4096 };

/* A finite value must stay finite, since in a bias only -inf hides a key. */
static float round_to_nearest(double value) {
    return (float)(isfinite(value) ? fmax(-FLT_MAX, fmin(value, FLT_MAX)) : value);
}

/* Of the two floats around a value, the one with an odd last bit. It is never a tie for a shorter type, so
 * rounding it again gives what rounding the value itself would. */
static float round_to_odd(double value) {
    const float nearest = round_to_nearest(value);
    uint32_t bits;
    memcpy(&bits, &nearest, sizeof bits);
    if (nearest == value || bits % 2 == 1)
        return nearest;
    return nextafterf(nearest, value > nearest ? INFINITY : -INFINITY);
}

static bool load_floats(const npy_array *array, size_t first, size_t count, clattn_type target, float *floats,
                        clattn_error *error) {
    const void *source = (const char *)array->data + first * npy_types[array->type].bytes;
    if (array->type != NPY_F64)
        return ok(clattn_to_floats(npy_types[array->type].storage, source, count, floats, error));
    const double *doubles = source;
    const bool rounded_again = target == CLATTN_F16 || target == CLATTN_BF16 || target == CLATTN_F8_E4M3;
    for (size_t i = 0; i < count; i++)
        floats[i] = rounded_again ? round_to_odd(doubles[i]) : round_to_nearest(doubles[i]);
    return true;
}

/* f8 has no infinity, and saturates instead. Up to 464, its largest value is also the nearest. */
static bool overflows_in(clattn_type type, float before, float after) {
    return type == CLATTN_F8_E4M3 ? fabsf(before) > 464 : isfinite(before) && !isfinite(after);
}

bool npy_convert(const npy_array *array, clattn_type type, const void **elements, scope *owner,
                 clattn_error *error) {
    return npy_convert_scaled(array, type, 1, elements, owner, error);
}

bool npy_convert_scaled(const npy_array *array, clattn_type type, float scale, const void **elements,
                        scope *owner, clattn_error *error) {
    if (!npy_holds_floats(array))
        return npy_refuse(array, error, "its type is %s, and floats are needed", npy_types[array->type].name);
    if (array->type != NPY_F64 && npy_types[array->type].storage == type) {
        *elements = array->data;
        return true;
    }

    const size_t total = npy_count(&array->shape);
    char *converted = scope_alloc_pages(owner, clattn_type_bytes(type, total), error);
    if (!converted)
        return false;
    size_t overflows = 0;
    for (size_t first = 0; first < total; first += BLOCK) {
        const size_t count = total - first < BLOCK ? total - first : BLOCK;
        char *block = converted + clattn_type_bytes(type, first);
        float before[BLOCK], after[BLOCK];
        if (!load_floats(array, first, count, type, before, error))
            return false;
        for (size_t i = 0; i < count; i++)
            before[i] /= scale;
        if (!ok(clattn_from_floats(type, before, count, block, error)) ||
            !ok(clattn_to_floats(type, block, count, after, error)))
            return false;
        for (size_t i = 0; i < count; i++)
            overflows += overflows_in(type, before[i], after[i]);
    }
    if (overflows)
        console_log(CLATTN_LOG_WARNING, "%s %s: %s of its values overflow %s and become %s", array->flag,
                    array->path, format_count(overflows).text, clattn_type_name(type),
                    type == CLATTN_F8_E4M3 ? "its largest; give a larger scale" : "infinite");
    *elements = converted;
    return true;
}

bool npy_convert_integers(const npy_array *array, const void **elements, scope *owner, clattn_error *error) {
    if (array->type == NPY_I32) {
        *elements = array->data;
        return true;
    }
    if (array->type != NPY_I64)
        return npy_refuse(array, error, "its type is %s, and int32 is needed", npy_types[array->type].name);

    const size_t total = npy_count(&array->shape);
    const int64_t *wide = array->data;
    int32_t *narrow = scope_alloc_pages(owner, total * sizeof *narrow, error);
    for (size_t i = 0; narrow && i < total; i++) {
        if (wide[i] < INT32_MIN || wide[i] > INT32_MAX)
            return npy_refuse(array, error, "it holds %" PRId64 ", which does not fit in int32", wide[i]);
        narrow[i] = (int32_t)wide[i];
    }
    *elements = narrow;
    return narrow != NULL;
}

/* Exact for 0 and 1, and any other number comes out as neither. */
static double number_at(const npy_array *array, size_t index) {
    const npy_type_info *type = &npy_types[array->type];
    const void *element = (const char *)array->data + index * type->bytes;
    if (array->type == NPY_F64)
        return *(const double *)element;
    if (npy_holds_floats(array)) {
        float value;
        clattn_to_floats(type->storage, element, 1, &value, NULL);
        return value;
    }
    switch (type->bytes) {
    case 1:
        return *(const uint8_t *)element;
    case 2:
        return *(const uint16_t *)element;
    case 4:
        return *(const uint32_t *)element;
    default:
        return (double)*(const uint64_t *)element;
    }
}

bool npy_convert_ones(npy_array *array, scope *owner, clattn_error *error) {
    const size_t total = npy_count(&array->shape);
    unsigned char *truths = scope_alloc_pages(owner, total, error);
    if (!truths)
        return false;
    bool has_one = false;
    for (size_t i = 0; i < total; i++) {
        const double number = number_at(array, i);
        if (number != 0 && number != 1)
            return true;
        truths[i] = number == 1;
        has_one |= number == 1;
    }
    if (has_one) {
        array->type = NPY_BOOL;
        array->data = truths;
    }
    return true;
}
