/* Every score is 0, since queries and keys lie on different axes, so that the gradients are simple. */
#include "cli/fixture.h"

#include <math.h>

#define RUN "clattn run --kernel simple --scale 1 --q q.npy --k k.npy --v v.npy --out out.npy "
#define BACKWARD RUN "--dout dout.npy "
#define ALL_GRADIENTS BACKWARD "--dq dq.npy --dk dk.npy --dv dv.npy "

enum { QUERY_ROWS = 8, KEY_ROWS = 4, DIM = 64, KEY_AXIS = 0, QUERY_AXIS = 1 };

/* The queries are (2, 4) rows, and K and V (2, 2). In each head, key j is j on its axis and value j is 1 in
 * element j. Row r of dout is r + 1 in element 0. */
static void save_inputs(bool heads_last) {
    float q[QUERY_ROWS][DIM] = {{0}}, dout[QUERY_ROWS][DIM] = {{0}};
    float k[KEY_ROWS][DIM] = {{0}}, v[KEY_ROWS][DIM] = {{0}};
    for (int row = 0; row < QUERY_ROWS; row++) {
        q[row][QUERY_AXIS] = 1;
        dout[row][0] = (float)row + 1;
    }
    for (int row = 0; row < KEY_ROWS; row++) {
        const int key = heads_last ? row / 2 : row % 2;
        k[row][KEY_AXIS] = (float)key;
        v[row][key] = 1;
    }
    save_array("q.npy", NPY_F32, (npy_shape){3, {2, 4, DIM}}, q);
    save_array("dout.npy", NPY_F32, (npy_shape){3, {2, 4, DIM}}, dout);
    save_array("k.npy", NPY_F32, (npy_shape){3, {2, 2, DIM}}, k);
    save_array("v.npy", NPY_F32, (npy_shape){3, {2, 2, DIM}}, v);
}

static const float *load_floats(const char *path, const char *shape) {
    const npy_array array = load_array(path);
    assert_int_equal(array.type, NPY_F32);
    assert_string_equal(npy_format_shape(&array.shape).text, shape);
    return array.data;
}

/* One element of each row, times `divisor`. */
static void assert_column(const float *rows, size_t count, size_t column, float divisor,
                          const float *expected) {
    for (size_t row = 0; row < count; row++)
        if (!(fabsf(rows[row * DIM + column] * divisor - expected[row]) < 1e-3F))
            fail_msg("row %zu is %g, not %g", row, rows[row * DIM + column], expected[row] / divisor);
}

/* With weights of 1/2, the scores' gradients are g/4 and -g/4 for a row g of dout. */
static void assert_gradients(const float dq[QUERY_ROWS], const float dk[KEY_ROWS], const float dv[KEY_ROWS]) {
    assert_column(load_floats("dq.npy", "(2, 4, 64)"), QUERY_ROWS, KEY_AXIS, -4, dq);
    assert_column(load_floats("dk.npy", "(2, 2, 64)"), KEY_ROWS, QUERY_AXIS, 4, dk);
    assert_column(load_floats("dv.npy", "(2, 2, 64)"), KEY_ROWS, 0, 2, dv);
}

static const float every_query[] = {1, 2, 3, 4, 5, 6, 7, 8};

static void gradients_take_the_layout_of_their_inputs(void **state) {
    save_inputs(false);
    shell(0, ALL_GRADIENTS);
    assert_gradients(every_query, (float[]){10, -10, 26, -26}, (float[]){10, 10, 26, 26});

    save_inputs(true);
    shell(0, ALL_GRADIENTS "--layout bshd");
    assert_gradients(every_query, (float[]){14, 22, -14, -22}, (float[]){14, 22, 14, 22});
}

static void packed_tokens_of_no_sequence_get_zeros(void **state) {
    save_inputs(true);
    shell(0, "export MALLOC_PERTURB_=1; " ALL_GRADIENTS "--cu-q 0,1 --cu-kv 0,2");
    assert_gradients((float[]){1, 2, 3, 4, 0, 0, 0, 0}, (float[]){3, 7, -3, -7}, (float[]){3, 7, 3, 7});

    shell(0, "export MALLOC_PERTURB_=1; " ALL_GRADIENTS "--cu-q 0,2 --cu-kv 1,2");
    assert_gradients((float[QUERY_ROWS]){0}, (float[KEY_ROWS]){0}, (float[]){0, 0, 28, 44});
}

static void one_gradient_alone_is_written_and_both_passes_are_timed(void **state) {
    save_inputs(false);
    save_array("sinks.npy", NPY_F32, (npy_shape){1, {2}}, (float[]){0, 0});
    assert_contains(shell(0, BACKWARD "--sinks sinks.npy --dsinks dsinks.npy --repeat 2"),
                    "{\"kernel\": \"simple+backward:");
    const float *dsinks = load_floats("dsinks.npy", "(2,)"); /* weights of 1/3 give -g/9 */
    assert_true(fabsf(dsinks[0] + 10.0F / 9) < 1e-4F && fabsf(dsinks[1] + 26.0F / 9) < 1e-4F);
}

enum { TOKENS = 16, SLOTS = 3 * TOKENS };

/* V is the identity, so the output shows the weights too. */
static const float *dropped_draft_weights(const char *seed) {
    char command[256];
    snprintf(command, sizeof command, RUN "--draft-steps 2 --dropout 0.5 --weights w.npy --seed %s", seed);
    shell(0, command);
    const float *weights = load_floats("w.npy", "(16, 48)"), *out = load_floats("out.npy", "(16, 64)");
    int visible = 0, kept = 0;
    for (int i = 0; i < TOKENS; i++)
        for (int j = 0; j < SLOTS; j++) {
            const float weight = weights[i * SLOTS + j];
            const bool seen = j <= i || j % TOKENS == i;
            assert_true(weight == 0 || (seen && fabsf(weight - 2.0F / (float)(i + 3)) < 1e-5F));
            assert_true(fabsf(out[i * DIM + j] - weight) < 1e-5F);
            visible += seen;
            kept += weight != 0;
        }
    assert_in_range(kept, visible / 3, 2 * visible / 3);
    return weights;
}

static void weights_show_the_drafts_and_all_bits_of_the_seed_count(void **state) {
    float zeros[SLOTS][DIM] = {{0}}, identity[SLOTS][DIM] = {{0}};
    for (int slot = 0; slot < SLOTS; slot++)
        identity[slot][slot] = 1;
    save_array("q.npy", NPY_F32, (npy_shape){2, {TOKENS, DIM}}, zeros);
    save_array("k.npy", NPY_F32, (npy_shape){2, {SLOTS, DIM}}, zeros);
    save_array("v.npy", NPY_F32, (npy_shape){2, {SLOTS, DIM}}, identity);
    const float *first = dropped_draft_weights("1");
    assert_memory_equal(dropped_draft_weights("1"), first, sizeof(float[TOKENS][SLOTS]));
    assert_memory_not_equal(dropped_draft_weights("9223372036854775809"), first,
                            sizeof(float[TOKENS][SLOTS]));
}

static void a_refusal_names_the_flag_and_keeps_the_earlier_gradient(void **state) {
    static const char *const refusals[][2] = {
        {RUN "--dq dq.npy", "--dq needs --dout"},
        {RUN "--dv dq.npy", "--dv needs --dout"},
        {RUN "--backward-tiles rows=16", "--backward-tiles needs --dout"},
        {BACKWARD, "--dout would have no effect without --dq"},
        {BACKWARD "--repeat 0", "--dout would have no effect"},
        {ALL_GRADIENTS "--dsinks dsinks.npy", "--dsinks needs --sinks"},
        {ALL_GRADIENTS "--dout k.npy",
         "--dout k.npy: its shape is (2, 2, 64), and the output's is (2, 4, 64)"},
        {ALL_GRADIENTS "--dk ./dq.npy", "--dq and --dk name the same file"},
        {ALL_GRADIENTS "--page-table table.npy", "--dout: there are no gradients for paged keys"},
        {ALL_GRADIENTS "--ring", "--dout: there are no gradients for keys in a ring"},
        {ALL_GRADIENTS "--kv-dtype q8_0", "--dout: there are no gradients for quantised keys"},
        {ALL_GRADIENTS "--backward-tiles colour=3", "tiles"},
        {ALL_GRADIENTS "--dropout 1", "--dropout: must be at least 0 and below 1, not 1"},
        {ALL_GRADIENTS "--dropout -0.5", "--dropout: must be at least 0"},
        {ALL_GRADIENTS "--draft-steps 1", "--draft-steps"},
        {RUN "--q k.npy --draft-steps 1 --ring", "draft"},
        {RUN "--q k.npy --draft-steps 1 --cu-q 0,2 --cu-kv 0,2", "draft"},
    };
    save_inputs(false);
    save_array("table.npy", NPY_I32, (npy_shape){1, {1}}, (int32_t[]){0});
    save_text("dq.npy", "earlier");
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        shell(2, refusals[i][0]);
        assert_contains(last_errors(), refusals[i][1]);
        assert_string_equal(load_text("dq.npy"), "earlier");
    }
}

/* The scores' gradients are g/4 and -g/4, and the rows of dout add up to 10 and 26 in the two heads. */
static void dbias_has_the_shape_of_the_bias(void **state) {
    const struct {
        npy_shape shape;
        float expected[4];
    } biases[] = {{{1, {2}}, {9, -9}}, {{3, {2, 1, 2}}, {2.5F, -2.5F, 6.5F, -6.5F}}, {{2, {4, 1}}, {0}}};
    save_inputs(false);
    for (size_t n = 0; n < COUNT_OF(biases); n++) {
        save_array("bias.npy", NPY_F32, biases[n].shape, (float[4]){0});
        shell(0, BACKWARD "--bias bias.npy --dbias dbias.npy --repeat 1");
        const float *dbias = load_floats("dbias.npy", npy_format_shape(&biases[n].shape).text);
        for (size_t e = 0; e < npy_count(&biases[n].shape); e++)
            assert_true(fabsf(dbias[e] - biases[n].expected[e]) < 1e-4F);
    }
    shell(2, BACKWARD "--dbias dbias.npy");
    assert_contains(last_errors(), "--dbias needs --bias");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(gradients_take_the_layout_of_their_inputs),
        scratch_test(dbias_has_the_shape_of_the_bias),
        scratch_test(packed_tokens_of_no_sequence_get_zeros),
        scratch_test(one_gradient_alone_is_written_and_both_passes_are_timed),
        scratch_test(weights_show_the_drafts_and_all_bits_of_the_seed_count),
        scratch_test(a_refusal_names_the_flag_and_keeps_the_earlier_gradient),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
