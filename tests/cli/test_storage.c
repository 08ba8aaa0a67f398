/* Row r of the value file is 1 in element r, and all scores are equal. A row of the output then shows which
 * rows of the file its query read. */
#include "cli/fixture.h"

#include <math.h>

#define RUN "clattn run --out out.npy --scale 0 "
#define PACKED RUN "--q tokens.npy --k rows.npy --v rows.npy "
#define PAGED RUN "--q one.npy --k pages.npy --v pages.npy --page-table table.npy "
#define RING RUN "--q one.npy --k rows.npy --v rows.npy --ring "

enum { TOKENS = 100, ROWS = 6, DIM = 64 };

static int save_inputs(void **state) {
    if (enter_scratch_folder(state) != 0)
        return -1;
    float queries[TOKENS][DIM] = {{0}}, rows[ROWS][DIM] = {{0}};
    for (int row = 0; row < ROWS; row++)
        rows[row][row] = 1;
    save_array("tokens.npy", NPY_F32, (npy_shape){3, {TOKENS, 1, DIM}}, queries);
    save_array("one.npy", NPY_F32, (npy_shape){2, {1, DIM}}, queries);
    save_array("rows.npy", NPY_F32, (npy_shape){2, {ROWS, DIM}}, rows);
    save_array("pages.npy", NPY_F32, (npy_shape){4, {ROWS / 2, 1, 2, DIM}}, rows);
    save_array("table.npy", NPY_I64, (npy_shape){2, {1, 3}}, (int64_t[]){-1, 2, 0});
    return 0;
}

static void assert_reads(size_t token, const char *expected) {
    const float *weights = (const float *)load_array("out.npy").data + token * DIM;
    char read[ROWS + 1] = {0};
    for (int row = 0; row < ROWS; row++)
        read[row] = weights[row] == 0 ? '.' : '#';
    assert_string_equal(read, expected);
}

static void each_packed_sequence_goes_to_its_kernel(void **state) {
    const char *mixed = shell(0, PACKED "--cu-q 0,98,99 --cu-kv 0,2,5 --lse lse.npy --repeat 1");
    assert_contains(mixed, "+decode:");
    assert_contains(last_errors(), "--cu-q leaves out 1 of the 100 tokens");
    assert_reads(97, "##....");
    assert_reads(98, "..###.");
    assert_reads(99, "......");
    const npy_array lse = load_array("lse.npy");
    assert_string_equal(npy_format_shape(&lse.shape).text, "(1, 100)");
    assert_true(fabsf(((const float *)lse.data)[98] - logf(3)) < 1e-5F);
    assert_true(((const float *)lse.data)[99] == -INFINITY);

    assert_contains(shell(0, PACKED "--cu-q 0,4,12 --cu-kv 0,2,5 --repeat 1"), "\"kernel\": \"decode:");
}

static void quantised_pages_follow_the_table_and_a_wider_mask(void **state) {
    save_array("mask.npy", NPY_BOOL, (npy_shape){1, {6}}, (char[]){1, 1, 1, 0, 1, 1});
    shell(0, PAGED "--kernel simple --kv-dtype q8_0 --kv-lens 5 --window 3 --mask mask.npy --repeat 1");
    assert_reads(0, "#...#.");
}

static void a_ring_wraps_and_an_expression_counts_every_key(void **state) {
    save_array("aux.npy", NPY_I32, (npy_shape){1, {1}}, (int32_t[]){11});
    shell(0, RING "--kernel simple --kv-lens 13 --window 4 --keep-first 1 --mask-fn 'j != aux[0]' --aux "
                  "aux.npy --repeat 1");
    assert_reads(0, "#.#.##");
}

static void a_refusal_names_the_flag(void **state) {
    save_array("far.npy", NPY_I32, (npy_shape){1, {1}}, (int32_t[]){3});
    save_array("two.npy", NPY_I32, (npy_shape){2, {2, 1}}, (int32_t[]){0, 1});
    save_array("narrow.npy", NPY_F32, (npy_shape){2, {1, 2}}, (float[]){0, 0});
    static const char *const refusals[][2] = {
        {PACKED "--cu-q 0,9,5 --cu-kv 0,2,5", "--cu-q[2]"},
        {PACKED "--cu-q 0,20 --cu-kv 0,7", "--cu-kv[1]"},
        {PACKED "--cu-q 0,9,20 --cu-kv 0,6", "--cu-kv: 2 offsets for a batch of 2"},
        {PACKED "--cu-q 0,9,20", "packed keys need --cu-kv"},
        {PACKED "--cu-q 0,9,20 --cu-kv 0,2,6 --q-lens 10,3", "--q-lens[0] is 10"},
        {PACKED "--cu-q 0,9,20 --cu-kv 0,2,6 --kv-lens 3", "--kv-lens[0] is 3"},
        {PACKED "--cu-q 0,20 --q pages.npy", "a packed tensor is [tokens, heads, dim]"},
        {PAGED "--kernel simple --page-table far.npy", "--page-table[0][0] is 3"},
        {PAGED "--page-table two.npy", "--page-table two.npy: its shape is (2, 1)"},
        {PAGED "--page-table narrow.npy --kv-lens 1", "--page-table narrow.npy: its type is float32"},
        {PAGED "--kv-lens 7 --window 1", "--page-table holds 3 pages of 2 keys"},
        {PAGED "--kv-lens 5 --bias narrow.npy", "--bias narrow.npy: its shape (1, 2) does not broadcast"},
        {PAGED "--ring", "give only one"},
        {RING "--kernel simple --kv-lens 13 --window 7", "--ring: "},
        {RING "--left-pad 1", "--left-pad and ring_slots"},
        {RUN "--q narrow.npy --k narrow.npy --v narrow.npy --kv-dtype q4_0",
         "--kv-dtype q4_0 needs head sizes"},
        {RING "--k-scale 2", "--k-scale needs --kv-dtype f8_e4m3"},
        {RING "--kv-dtype f8_e4m3 --v-scale 0", "--v-scale must be positive"},
        {RING "--bias-scales narrow.npy", "--bias-scales needs --bias"},
        {PACKED "--cu-q 0,1,3 --q-lens 2,1 --cu-kv 0,1,2", "--q-lens[0] is 2"},
        {"clattn compile --with decode,paged", "--with: 'paged' is not one of"},
        {RING "--dtype q8_0", "--dtype: 'q8_0' is not one of"},
    };
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        shell(2, refusals[i][0]);
        assert_contains(last_errors(), refusals[i][1]);
    }
}

static void bad_offsets_are_refused_first_even_if_they_leave_no_query(void **state) {
    shell(2, PACKED "--cu-q 5,0 --cu-kv 0,2 --device 999");
    assert_contains(last_errors(), "--cu-q[1] is 0");
}

#define test_with_inputs(test) cmocka_unit_test_setup_teardown(test, save_inputs, leave_scratch_folder)

int main(void) {
    const struct CMUnitTest tests[] = {
        test_with_inputs(each_packed_sequence_goes_to_its_kernel),
        test_with_inputs(quantised_pages_follow_the_table_and_a_wider_mask),
        test_with_inputs(a_ring_wraps_and_an_expression_counts_every_key),
        test_with_inputs(a_refusal_names_the_flag),
        test_with_inputs(bad_offsets_are_refused_first_even_if_they_leave_no_query),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
