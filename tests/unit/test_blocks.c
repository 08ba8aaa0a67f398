/* The quantised types. The blocks are ggml's, bit for bit, and their expected bytes follow from its rules:
 *
 *     q8_0   d = largest magnitude / 127          byte = round(x * (1 / d)), ties away from zero
 *     q4_0   d = first such value, signed, / -8   nibble = min(15, floor(x * (1 / d) + 8.5))
 *
 * all in float32, with 1 / d taken as 0 where d is. A block is d as f16, then the bytes. Byte n of q4_0 has
 * value n in its low half and value n + 16 in its high half. The CI stage ggml holds all types of block to
 * ggml's own functions. */
#include "harness/checks.h"
#include "harness/generate.h"

#include <math.h>
#include <string.h>

enum { Q8_BYTES = 34, Q4_BYTES = 18 };

typedef struct example {
    float values[BLOCK_LENGTH];
    unsigned char bytes[Q8_BYTES];
} example;

/* The oracle is held to the examples too, since it judges all other blocks. */
static void assert_example(clattn_type type, example e) {
    size_t size = clattn_type_bytes(type, BLOCK_LENGTH);
    unsigned char bytes[Q8_BYTES];
    assert_ok(clattn_from_floats(type, e.values, BLOCK_LENGTH, bytes, &last_error));
    assert_memory_equal(bytes, e.bytes, size);

    double values[BLOCK_LENGTH];
    for (int n = 0; n < BLOCK_LENGTH; n++)
        values[n] = e.values[n];
    memset(bytes, 0xff, sizeof bytes);
    row_store(format_of(type), values, BLOCK_LENGTH, bytes);
    assert_memory_equal(bytes, e.bytes, size);
}

static void q8_0_examples(void **state) {
    assert_example(CLATTN_Q8_0, (example){{0}, {0}});
    /* d = 0.5, and ties of either sign. */
    assert_example(CLATTN_Q8_0, (example){{-63.5F, 0.25F, -0.25F, 1.25F, -1.25F, 0.2F, [31] = 63},
                                          {0x00, 0x38, 0x81, 0x01, 0xff, 0x03, 0xfd, 0x00, [33] = 0x7e}});
    /* d = 1 + 2^-12 is stored as 1, but the unrounded d divides: 100.51 becomes 100.485. */
    assert_example(CLATTN_Q8_0, (example){{127 * (1 + 0x1p-12F), 100.51F}, {0x00, 0x3c, 127, 100}});
}

#define TWELVE_ZEROS 0x88, 0x88, 0x88, 0x88, 0x88, 0x88, 0x88, 0x88, 0x88, 0x88, 0x88, 0x88

static void q4_0_examples(void **state) {
    /* d = -0. */
    assert_example(CLATTN_Q4_0, (example){{0}, {0x00, 0x80, 0x88, 0x88, 0x88, 0x88, TWELVE_ZEROS}});
    /* d = 1, since -8 comes before 8, which is cut to 7. Ties go up. */
    assert_example(CLATTN_Q4_0, (example){{-8, 8, 0.5F, -0.5F, [16] = 1, -2.5F, 2.4F, -7},
                                          {0x00, 0x3c, 0x90, 0x6f, 0xa9, 0x18, TWELVE_ZEROS}});
    /* d = -0.25, since 2 comes before -2. */
    assert_example(CLATTN_Q4_0, (example){{2, -2, 1, -0.3F, [16] = 0.125F},
                                          {0x00, 0xb4, 0x80, 0x8f, 0x84, 0x89, TWELVE_ZEROS}});
}

static void check_random_blocks(clattn_type type) {
    enum { LENGTH = 1000 * BLOCK_LENGTH };
    static float floats[LENGTH];
    static unsigned char got[2 * LENGTH], expected[2 * LENGTH];
    tensor t = randomised(&(generator){1}, tensor_new(1, 1, 1, LENGTH), CLATTN_F16, -50, 50);
    for (int n = 0; n < LENGTH; n++)
        floats[n] = (float)t.values[n];
    row_store(format_of(type), t.values, LENGTH, expected);
    assert_ok(clattn_from_floats(type, floats, LENGTH, got, &last_error));
    assert_memory_equal(got, expected, row_size(format_of(type), LENGTH));

    row_load(format_of(type), expected, LENGTH, t.values);
    assert_ok(clattn_to_floats(type, expected, LENGTH, floats, &last_error));
    for (int n = 0; n < LENGTH; n++)
        assert_true(floats[n] == t.values[n]);
    tensor_free(&t);
}

static void random_blocks_there_and_back(void **state) {
    for (clattn_type type = CLATTN_Q8_0; type <= CLATTN_F8_E4M3; type++)
        check_random_blocks(type);
}

/* Every value, the ties between neighbours, and the floats next to those. */
static void f8_rounds_to_nearest_and_saturates(void **state) {
    for (int code = 0; code < 256; code++) {
        const unsigned char stored[2] = {(unsigned char)code, (unsigned char)(code + 1)};
        float pair[2];
        assert_ok(clattn_to_floats(CLATTN_F8_E4M3, stored, 2, pair, &last_error));
        assert_true(code % 128 == 127 ? isnan(pair[0]) : pair[0] == format_load(FORMAT_F8, stored));
        const float tie = code % 128 < 126 ? (pair[0] + pair[1]) / 2 : copysignf(464, pair[0]);
        const float values[] = {pair[0], tie, nextafterf(tie, 0), nextafterf(tie, 2 * tie), tie * INFINITY};
        unsigned char got[COUNT(values)], expected;
        assert_ok(clattn_from_floats(CLATTN_F8_E4M3, values, COUNT(values), got, &last_error));
        assert_int_equal(got[0], code);
        for (int n = 0; n < COUNT(values); n++) {
            format_store(FORMAT_F8, values[n], &expected);
            assert_int_equal(got[n], expected);
        }
    }
    assert_true(format_round(FORMAT_F8, 1e9) == 448 && format_round(FORMAT_F8, -0.002) == -0x1p-9);
}

static void names_and_sizes(void **state) {
    assert_string_equal(clattn_type_name(CLATTN_Q8_0), "q8_0");
    assert_string_equal(clattn_type_name(CLATTN_Q4_0), "q4_0");
    assert_int_equal(clattn_type_bytes(CLATTN_Q8_0, 3 * BLOCK_LENGTH), 3 * Q8_BYTES);
    assert_int_equal(clattn_type_bytes(CLATTN_Q4_0, 3 * BLOCK_LENGTH), 3 * Q4_BYTES);
}

static void part_of_a_block_is_refused(void **state) {
    example e = {0};
    assert_refused(clattn_from_floats(CLATTN_Q8_0, e.values, 31, e.bytes, &last_error),
                   CLATTN_INVALID_ARGUMENT, "count");
    assert_refused(clattn_to_floats(CLATTN_Q4_0, e.bytes, 31, e.values, &last_error), CLATTN_INVALID_ARGUMENT,
                   "count");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(q8_0_examples),
        cmocka_unit_test(q4_0_examples),
        cmocka_unit_test(random_blocks_there_and_back),
        cmocka_unit_test(f8_rounds_to_nearest_and_saturates),
        cmocka_unit_test(names_and_sizes),
        cmocka_unit_test(part_of_a_block_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
