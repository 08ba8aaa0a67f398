#include "host/core/types.h"

#include <math.h>
#include <string.h>

#include "cl/shared/bfloat.h"
#include "cl/shared/blocks.h"

_Static_assert(TYPE_F32 == CLATTN_F32 && TYPE_F16 == CLATTN_F16 && TYPE_BF16 == CLATTN_BF16 &&
                   TYPE_Q8_0 == CLATTN_Q8_0 && TYPE_Q4_0 == CLATTN_Q4_0,
               "kernels take clattn_type's values");

static const struct {
    const char *name;
    size_t alignment; /* and the size of an element, if it has one */
    double tolerance; /* if results can have the type */
} types[] = {
    [CLATTN_F32] = {"f32", 4, 2e-5}, [CLATTN_F16] = {"f16", 2, 2e-3}, [CLATTN_BF16] = {"bf16", 2, 1.6e-2},
    [CLATTN_Q8_0] = {"q8_0", 2, 0},  [CLATTN_Q4_0] = {"q4_0", 2, 0},
};

const char *clattn_type_name(clattn_type type) {
    return (size_t)type < LENGTH_OF(types) ? types[type].name : NULL;
}

size_t clattn_type_bytes(clattn_type type, size_t count) {
    if (!clattn_type_name(type))
        return 0;
    return IS_QUANTISED(type) ? DIVIDE_UP(count, BLOCK_ELEMENTS) * BLOCK_BYTES(type)
                              : count * types[type].alignment;
}

size_t type_alignment(clattn_type type) {
    return types[type].alignment;
}

clattn_status check_type(const char *name, clattn_type type, clattn_error *error) {
    return clattn_type_name(type) ? CLATTN_OK
                                  : INVALID(error, "%s is %d, which is no clattn_type", name, (int)type);
}

clattn_status check_plain_type(const char *name, clattn_type type, clattn_error *error) {
    TRY(check_type(name, type, error));
    return IS_QUANTISED(type) ? INVALID(error, "%s is %s, which only stored keys and values may be", name,
                                        clattn_type_name(type))
                              : CLATTN_OK;
}

clattn_status check_whole_blocks(const char *name, clattn_type type, size_t count, clattn_error *error) {
    if (IS_QUANTISED(type) && count % BLOCK_ELEMENTS)
        return INVALID(error, "%s is %zu, but %s needs a multiple of %d", name, count, clattn_type_name(type),
                       BLOCK_ELEMENTS);
    return CLATTN_OK;
}

double type_tolerance(clattn_type type) {
    return types[type].tolerance;
}

typedef union float_bits {
    float value;
    uint32_t bits;
} float_bits;

enum { F16_SIGN = 0x8000, F16_INFINITY = 0x7c00, F16_NAN = 0x7e00, F16_SMALLEST_NORMAL = 0x400 };
static const uint32_t exponent_gap = (127U - 15) << 23;

static float from_f16(uint32_t half) {
    const uint32_t size = half & (F16_SIGN - 1);
    float_bits x = {.bits = (size << 13) + (size >= F16_INFINITY ? 2 * exponent_gap : exponent_gap)};
    if (size < F16_SMALLEST_NORMAL)
        x.value = (float)size * 0x1p-24F;
    x.bits |= (half & F16_SIGN) << 16;
    return x.value;
}

static uint32_t to_f16(float value) {
    const float_bits x = {value}, size = {fabsf(value)};
    const uint32_t sign = x.bits >> 16 & F16_SIGN;
    if (!(size.value < 65520.0F))
        return sign | (isnan(value) ? F16_NAN : F16_INFINITY);
    if (size.value < 0x1p-14F)
        return sign | (uint32_t)lrintf(size.value * 0x1p24F);
    return sign | (size.bits - exponent_gap + 0xfff + (size.bits >> 13 & 1)) >> 13;
}

float element_at(clattn_type type, const void *elements, size_t index) {
    if (IS_QUANTISED(type)) {
        const unsigned char *block =
            (const unsigned char *)elements + index / BLOCK_ELEMENTS * BLOCK_BYTES(type);
        uint16_t scale = 0;
        memcpy(&scale, block, sizeof scale);
        return from_f16(scale) * (float)code_at(type, block + sizeof scale, (int)(index % BLOCK_ELEMENTS));
    }
    if (type == CLATTN_F32)
        return ((const float *)elements)[index];
    const uint32_t bits = ((const uint16_t *)elements)[index];
    return type == CLATTN_F16 ? from_f16(bits) : (float_bits){.bits = widen_bf16(bits)}.value;
}

static void set_element(clattn_type type, void *elements, size_t index, float value) {
    if (type == CLATTN_F32)
        ((float *)elements)[index] = value;
    else
        ((uint16_t *)elements)[index] =
            (uint16_t)(type == CLATTN_F16 ? to_f16(value) : round_to_bf16((float_bits){value}.bits));
}

static void set_block(clattn_type type, unsigned char *block, const float *floats) {
    const uint16_t scale = (uint16_t)to_f16(quantise_block(type, floats, block + sizeof scale));
    memcpy(block, &scale, sizeof scale);
}

static clattn_status check_conversion(clattn_type type, const void *floats, const void *elements,
                                      size_t count, clattn_error *error) {
    if (count > 0) {
        REQUIRE(floats, error);
        REQUIRE(elements, error);
    }
    TRY(check_type("type", type, error));
    return check_whole_blocks("count", type, count, error);
}

clattn_status clattn_from_floats(clattn_type type, const float *floats, size_t count, void *elements,
                                 clattn_error *error) {
    TRY(check_conversion(type, floats, elements, count, error));
    for (size_t n = 0; n < count; n += IS_QUANTISED(type) ? BLOCK_ELEMENTS : 1) {
        if (IS_QUANTISED(type))
            set_block(type, (unsigned char *)elements + clattn_type_bytes(type, n), floats + n);
        else
            set_element(type, elements, n, floats[n]);
    }
    return CLATTN_OK;
}

clattn_status clattn_to_floats(clattn_type type, const void *elements, size_t count, float *floats,
                               clattn_error *error) {
    TRY(check_conversion(type, floats, elements, count, error));
    for (size_t n = 0; n < count; n++)
        floats[n] = element_at(type, elements, n);
    return CLATTN_OK;
}
