/* Conversions between floats and the storage types. */
#include "harness/checks.h"
#include "harness/layer.h"

#include <float.h>
#include <math.h>

enum { CODES = 65536 };

static const clattn_type half_types[] = {CLATTN_F16, CLATTN_BF16};

static bool is_same(double a, double b) {
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

static void every_code_widens_exactly(void **state) {
    static uint16_t codes[CODES];
    static float floats[CODES];
    for (int code = 0; code < CODES; code++)
        codes[code] = (uint16_t)code;
    for (int n = 0; n < COUNT(half_types); n++) {
        assert_ok(clattn_to_floats(half_types[n], codes, CODES, floats, &last_error));
        for (int code = 0; code < CODES; code++)
            if (!is_same(floats[code], format_load(format_of(half_types[n]), &codes[code])))
                fail_with("%s 0x%04x became %a", clattn_type_name(half_types[n]), code, floats[code]);
    }
}

static void assert_narrows(clattn_type type, float value) {
    uint16_t code = 0;
    assert_ok(clattn_from_floats(type, &value, 1, &code, &last_error));
    if (!is_same(format_load(format_of(type), &code), format_round(format_of(type), value)))
        fail_with("%a became %s 0x%04x", value, clattn_type_name(type), code);
}

static void assert_narrows_around(clattn_type type, float value) {
    assert_narrows(type, nextafterf(value, -INFINITY));
    assert_narrows(type, value);
    assert_narrows(type, nextafterf(value, INFINITY));
}

static void every_value_and_tie_narrows_to_the_nearest_even(void **state) {
    for (int n = 0; n < COUNT(half_types); n++)
        for (int code = 0; code < CODES; code++) {
            double value = format_load(format_of(half_types[n]), &(uint16_t){(uint16_t)code});
            double next = format_load(format_of(half_types[n]), &(uint16_t){(uint16_t)(code + 1)});
            assert_narrows_around(half_types[n], (float)value);
            assert_narrows_around(half_types[n], (float)((value + next) / 2));
        }
}

static void overflow_gives_infinity_and_nan_stays_nan(void **state) {
    const union {
        uint32_t bits;
        float value;
    } nans[] = {{0x7f800001}, {0x7fffffff}, {0xffffffff}}; /* rounding their bits gives infinity or zero */
    assert_narrows_around(CLATTN_F16, 65520);
    assert_narrows_around(CLATTN_BF16, 0x1.ffp127F);
    for (int n = 0; n < COUNT(half_types); n++) {
        assert_narrows(half_types[n], -FLT_MAX);
        for (int m = 0; m < COUNT(nans); m++)
            assert_narrows(half_types[n], nans[m].value);
    }
}

static void f32_is_copied(void **state) {
    const float values[] = {1.1F, -0.0F, FLT_TRUE_MIN, INFINITY};
    float stored[COUNT(values)];
    float loaded[COUNT(values)];
    assert_ok(clattn_from_floats(CLATTN_F32, values, COUNT(values), stored, &last_error));
    assert_ok(clattn_to_floats(CLATTN_F32, stored, COUNT(values), loaded, &last_error));
    assert_memory_equal(stored, values, sizeof values);
    assert_memory_equal(loaded, values, sizeof values);
}

static void types_have_names_and_sizes(void **state) {
    assert_string_equal(clattn_type_name(CLATTN_F32), "f32");
    assert_string_equal(clattn_type_name(CLATTN_F16), "f16");
    assert_string_equal(clattn_type_name(CLATTN_BF16), "bf16");
    assert_null(clattn_type_name(CLATTN_TYPE_DEFAULT));
    assert_null(clattn_type_name((clattn_type)-1));
    assert_int_equal(clattn_type_bytes(CLATTN_F32, 3), 12);
    assert_int_equal(clattn_type_bytes(CLATTN_F16, 3), 6);
    assert_int_equal(clattn_type_bytes(CLATTN_BF16, 3), 6);
    assert_int_equal(clattn_type_bytes((clattn_type)99, 3), 0);
}

static void bad_arguments_are_named(void **state) {
    const clattn_status invalid = CLATTN_INVALID_ARGUMENT;
    float value = 0;
    uint16_t code = 0;
    assert_refused(clattn_from_floats((clattn_type)99, &value, 1, &code, &last_error), invalid, "type");
    assert_refused(clattn_from_floats(CLATTN_F16, NULL, 1, &code, &last_error), invalid, "floats");
    assert_refused(clattn_from_floats(CLATTN_F16, &value, 1, NULL, &last_error), invalid, "elements");
    assert_refused(clattn_to_floats((clattn_type)99, &code, 1, &value, &last_error), invalid, "type");
    assert_refused(clattn_to_floats(CLATTN_F16, NULL, 1, &value, &last_error), invalid, "elements");
    assert_refused(clattn_to_floats(CLATTN_F16, &code, 1, NULL, &last_error), invalid, "floats");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_code_widens_exactly),
        cmocka_unit_test(every_value_and_tie_narrows_to_the_nearest_even),
        cmocka_unit_test(overflow_gives_infinity_and_nan_stays_nan),
        cmocka_unit_test(f32_is_copied),
        cmocka_unit_test(types_have_names_and_sizes),
        cmocka_unit_test(bad_arguments_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
