/* The oracle judges everything else, so it is held to the manual's pictures and to sums done by hand. */
#include "harness/checks.h"
#include "oracle/attention.h"
#include "oracle/formats.h"

#include <math.h>

static void assert_picture(mask_rules rules, int q_len, int kv_len, const char *picture) {
    sequence s = {.q_len = q_len, .kv_len = kv_len};
    char drawn[64] = {0};
    char *next = drawn;
    for (int query = 0; query < q_len; query++) {
        for (int key = 0; key < kv_len; key++)
            *next++ = oracle_allows(&rules, &s, query, key) ? '#' : '.';
        *next++ = ' ';
    }
    assert_string_equal(drawn, picture);
}

static void masks_match_their_pictures(void **state) {
    assert_picture((mask_rules){.causal = true}, 3, 6, "####.. #####. ###### ");
    assert_picture((mask_rules){.causal = true, .align_start = true}, 3, 4, "#... ##.. ###. ");
    assert_picture((mask_rules){.window = 3}, 5, 5, "#.... ##... ###.. .###. ..### ");
    assert_picture((mask_rules){.prefix = 3}, 5, 5, "###.. ###.. ###.. ####. ##### ");
    assert_picture((mask_rules){.window = 2, .keep_first = 1}, 5, 5, "#.... ##... ###.. #.##. #..## ");
    assert_picture((mask_rules){.has_distances = true, .right = 1}, 3, 3, "##. .## ..# ");
    assert_picture((mask_rules){.chunk = 2, .q_offset = -1}, 4, 4, ".... ##.. ##.. ..## ");
}

static void a_row_matches_the_formula(void **state) {
    problem p = {.q = {1, 1, 1, 1, (double[]){2}},
                 .k = {1, 1, 3, 1, (double[]){NAN, 1, -3}},
                 .v = {1, 1, 3, 1, (double[]){NAN, 10, 20}},
                 .sequences = {{.q_len = 1, .kv_len = 2, .left_pad = 1}},
                 .scale = 0.5,
                 .softcap = 2,
                 .alibi = {1, 1, 1, 1, (double[]){0.25}},
                 .sinks = {1, 1, 1, 1, (double[]){-1}},
                 .bias = {1, 1, 1, 3, (double[]){0, 0.5, 3}}};
    double first = exp(2 * tanh(0.5) + 0.5 - 0.25);
    double second = exp(2 * tanh(-1.5) + 3);
    double sum = first + second + exp(-1);

    result r = oracle_forward(&p);
    assert_true(fabs(r.out.values[0] - (10 * first + 20 * second) / sum) < 1e-12);
    assert_true(fabs(r.lse.values[0] - log(sum)) < 1e-12);
    result_free(&r);
}

static void formats_match_their_known_values(void **state) {
    assert_true(format_load(FORMAT_F16, &(uint16_t){0xc100}) == -2.5);
    assert_true(format_load(FORMAT_F16, &(uint16_t){0x0001}) == 0x1p-24);
    assert_true(format_load(FORMAT_BF16, &(uint16_t){0x3fc0}) == 1.5);
    assert_true(format_largest(FORMAT_F16) == 65504);
    assert_true(format_round(FORMAT_F16, 65520) == INFINITY);
    assert_true(format_round(FORMAT_F16, 2049) == 2048);
    assert_true(format_round(FORMAT_BF16, 259) == 260);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(masks_match_their_pictures),
        cmocka_unit_test(a_row_matches_the_formula),
        cmocka_unit_test(formats_match_their_known_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
