#include "host/core/types.h"

#include "cl/shared/bfloat.h"
#include "cl/shared/f8.h"
#include "cl/shared/quantise.h"

#define ROW_NUMBER(arg, id, name, elements, bytes, alignment, tolerance) ROW_OF_##id,
enum { ROW_OF_DEFAULT, FOR_EACH_TYPE(ROW_NUMBER, 0) };

#define CHECK_ROW(arg, id, name, elements, bytes, alignment, tolerance)                                      \
    _Static_assert(TYPE_##id == CLATTN_##id && TYPE_##id == ROW_OF_##id,                                     \
                   name ": the table follows clattn_type");                                                  \
    _Static_assert(MAX_BLOCK_ELEMENTS % (elements) == 0, name ": its blocks must divide the largest");
FOR_EACH_TYPE(CHECK_ROW, 0)

#define TRAITS(arg, id, name, elements, bytes, alignment, tolerance)                                         \
    [TYPE_##id] = {name, alignment, tolerance},
static const struct {
    const char *name;
    size_t alignment;
    double tolerance;
} types[] = {FOR_EACH_TYPE(TRAITS, 0)};

const char *clattn_type_name(clattn_type type) {
    return (size_t)type < LENGTH_OF(types) ? types[type].name : NULL;
}

size_t clattn_type_bytes(clattn_type type, size_t count) {
    return DIVIDE_UP(count, BLOCK_ELEMENTS(type)) * BLOCK_BYTES(type);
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
    if (count % BLOCK_ELEMENTS(type))
        return INVALID(error, "%s is %zu, but %s needs a multiple of %d", name, count, clattn_type_name(type),
                       BLOCK_ELEMENTS(type));
    return CLATTN_OK;
}

double type_tolerance(clattn_type type) {
    return types[type].tolerance;
}

float element_at(clattn_type type, const void *elements, size_t index) {
    if (type == CLATTN_F32)
        return ((const float *)elements)[index];
    if (type == CLATTN_BF16)
        return (float_bits){.bits = widen_bf16((u32)((const uint16_t *)elements)[index])}.value;
    const unsigned char *block = (const unsigned char *)elements + ROW_BYTES(type, index);
    if (type == CLATTN_F16)
        return load_half(block);
    if (type == CLATTN_F8_E4M3) {
        const uint16_t half = (uint16_t)F16_OF_F8((u32)*block, 1U);
        return load_half((const unsigned char *)&half) * F8_PER_F16;
    }
    const u32 e = (u32)(index % BLOCK_ELEMENTS(type));
    return DEQUANTISE(type, block, e, load_half, load_signed_byte, load_bit, (float));
}

static void set_block(clattn_type type, void *block, const float *floats) {
    if (type == CLATTN_F32)
        *(float *)block = *floats;
    else if (type == CLATTN_BF16)
        *(uint16_t *)block = (uint16_t)round_to_bf16((float_bits){*floats}.bits);
    else if (type == CLATTN_F16)
        store_half(block, *floats);
    else if (type == CLATTN_F8_E4M3)
        *(unsigned char *)block = (unsigned char)round_to_f8(*floats);
    else
        quantise_block(type, floats, block);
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
    const size_t length = BLOCK_ELEMENTS(type), bytes = BLOCK_BYTES(type);
    unsigned char *block = elements;
    for (size_t n = 0; n < count; n += length, block += bytes)
        set_block(type, block, floats + n);
    return CLATTN_OK;
}

clattn_status clattn_to_floats(clattn_type type, const void *elements, size_t count, float *floats,
                               clattn_error *error) {
    TRY(check_conversion(type, floats, elements, count, error));
    for (size_t n = 0; n < count; n++)
        floats[n] = element_at(type, elements, n);
    return CLATTN_OK;
}
