/* Key j is j in its first element, and value j is 1 in element j. A row of the output is then the query's
 * attention weights. */
#include "cli/fixture.h"

#include <math.h>

#define RUN "clattn run --q q.npy --k k.npy --v v.npy --out out.npy "

enum { HEADS = 2, QUERIES = 3, KEYS = 4, DIM = 64 };

static int save_inputs(void **state) {
    if (enter_scratch_folder(state) != 0)
        return -1;
    float q[HEADS * QUERIES][DIM] = {{0}}, k[KEYS][DIM] = {{0}};
    double v[KEYS][DIM] = {{0}};
    for (int row = 0; row < HEADS * QUERIES; row++)
        q[row][0] = 1;
    for (int key = 0; key < KEYS; key++) {
        k[key][0] = (float)key;
        v[key][key] = 1;
    }
    save_array("q.npy", NPY_F32, (npy_shape){3, {HEADS, QUERIES, DIM}}, q);
    save_array("k.npy", NPY_F32, (npy_shape){2, {KEYS, DIM}}, k);
    save_array("v.npy", NPY_F64, (npy_shape){2, {KEYS, DIM}}, v);
    return 0;
}

/* The weights of one row of out.npy are in these proportions. */
static void assert_weights(size_t row, const float shares[KEYS], float tolerance) {
    const npy_array out = load_array("out.npy");
    assert_int_equal(out.type, NPY_F32);
    assert_string_equal(npy_format_shape(&out.shape).text, "(2, 3, 64)");
    const float *weights = (const float *)out.data + row * DIM;
    for (int key = 0; key < KEYS; key++)
        assert_true(fabsf(weights[key] - shares[key] / (shares[0] + shares[1] + shares[2] + shares[3])) <=
                    tolerance);
}

static void scale_and_mask_decide_the_weights(void **state) {
    assert_string_equal(shell(0, RUN "--scale 0.69314718 --window 3"), "");
    assert_weights(0, (float[]){1, 2, 0, 0}, 1e-5F);
    assert_weights(5, (float[]){0, 2, 4, 8}, 1e-5F);
}

static void a_scale_of_zero_is_not_the_default_and_sinks_count(void **state) {
    save_array("sinks.npy", NPY_F32, (npy_shape){1, {HEADS}}, (float[]){-INFINITY, 0});
    shell(0, RUN "--scale 0 --causal --sinks sinks.npy --lse lse.npy");
    assert_weights(2, (float[]){1, 1, 1, 1}, 1e-5F);
    const npy_array lse = load_array("lse.npy");
    assert_string_equal(npy_format_shape(&lse.shape).text, "(2, 3)");
    const float denominators[] = {2, 3, 4, 3, 4, 5};
    for (size_t row = 0; row < COUNT_OF(denominators); row++)
        assert_true(fabsf(expf(((const float *)lse.data)[row]) - denominators[row]) < 1e-4F);
}

static void the_layout_swaps_heads_and_tokens(void **state) {
    shell(0, RUN "--scale 0 --causal --layout bshd"); /* two queries of three heads */
    assert_weights(2, (float[]){1, 1, 1, 0}, 1e-5F);
    assert_weights(3, (float[]){1, 1, 1, 1}, 1e-5F);
}

static void bf16_takes_dense_files_and_is_timed(void **state) {
    save_array("mask.npy", NPY_BOOL, (npy_shape){3, {HEADS, 1, KEYS}}, (char[]){1, 1, 0, 1, 0, 1, 1, 1});
    save_array("bias.npy", NPY_F32, (npy_shape){1, {KEYS}}, (float[]){0, -INFINITY, 0, logf(3)});
    const char *times =
        shell(0, RUN "--scale 0 --dtype bf16 --mask mask.npy --bias bias.npy --kernel simple --repeat 2");
    assert_contains(times, "{\"kernel\": \"simple\", \"min_ms\": ");
    assert_weights(1, (float[]){1, 0, 0, 3}, 1e-2F);
    assert_weights(4, (float[]){0, 0, 1, 3}, 1e-2F);
}

static void a_bfloat16_file_is_stored_as_bf16(void **state) {
    uint16_t q[HEADS * QUERIES][DIM] = {{0}};
    for (int row = 0; row < HEADS * QUERIES; row++)
        q[row][0] = 0x3f80; /* 1 */
    save_array("q.npy", NPY_BF16, (npy_shape){3, {HEADS, QUERIES, DIM}}, q);
    save_array("mask.npy", NPY_F64, (npy_shape){1, {KEYS}}, (double[]){1, 0, 1, 0});
    save_array("bias.npy", NPY_BF16, (npy_shape){1, {KEYS}}, (uint16_t[KEYS]){0});
    shell(0, RUN "--scale 0.69314718 --kv-dtype bfloat16 --mask mask.npy --bias bias.npy --kernel simple");
    assert_weights(4, (float[]){1, 0, 4, 0}, 1e-2F);
    assert_true(((const float *)load_array("out.npy").data)[0] == 0.2001953125F); /* a fifth, in bf16 */
}

static void a_refusal_names_the_flag_and_keeps_the_earlier_output(void **state) {
    static const char *const refusals[][2] = {
        {RUN "--window 0", "--window: must be at least 1"},
        {RUN "--window 2 --window-right 0", "--window cannot be combined"},
        {RUN "--kv-lens 5", "--kv-lens[0] is 5"},
        {RUN "--q-lens 1,1", "--q-lens: 2 numbers for a batch of 1"},
        {RUN "--softcap -1", "--softcap must be"},
        {RUN "--alibi k.npy", "--alibi k.npy: its shape is (4, 64)"},
        {RUN "--v q.npy", "--k has shape (4, 64) and --v has (2, 3, 64)"},
        {RUN "--k absent.npy", "--k absent.npy: cannot read"},
        {RUN "--lse absent/lse.npy", "--lse absent/lse.npy: cannot write"},
        {RUN "--out o.npz", "--out o.npz: clattn writes NumPy's .npy format here, not .npz"},
        {RUN "--lse o.safetensors", "--lse o.safetensors: clattn writes"},
        {RUN "--weights o.PT", "--weights o.PT: clattn writes"},
        {RUN "--dout q.npy --dv o.csv", "--dv o.csv: clattn writes"},
        {"clattn selftest --report o.npy", "--report o.npy: clattn writes plain text here"},
        {RUN "--kernel quick", "--kernel 'quick'"},
        {RUN "--kernel simple --tiles colour=3", "--tiles"},
        {RUN "--mask-fn 'aux[j]'", "--mask-fn reads aux, so it needs --aux"},
        {RUN "--aux k.npy", "--aux needs --mask-fn"},
        {RUN "--mask-fn 'aux[j]' --aux k.npy", "--aux k.npy: its type is float32, and int32 is needed"},
        {RUN "--device 999", "--device"},
    };
    save_text("out.npy", "earlier");
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        shell(2, refusals[i][0]);
        assert_contains(last_errors(), refusals[i][1]);
        assert_string_equal(load_text("out.npy"), "earlier");
    }
}

#define test_with_inputs(test) cmocka_unit_test_setup_teardown(test, save_inputs, leave_scratch_folder)

int main(void) {
    const struct CMUnitTest tests[] = {
        test_with_inputs(scale_and_mask_decide_the_weights),
        test_with_inputs(a_scale_of_zero_is_not_the_default_and_sinks_count),
        test_with_inputs(the_layout_swaps_heads_and_tokens),
        test_with_inputs(bf16_takes_dense_files_and_is_timed),
        test_with_inputs(a_bfloat16_file_is_stored_as_bf16),
        test_with_inputs(a_refusal_names_the_flag_and_keeps_the_earlier_output),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
