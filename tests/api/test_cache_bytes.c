/* The device stores the very bytes that clattn_from_floats gives. */
#include "harness/checks.h"
#include "harness/layer.h"
#include "harness/random.h"
#include "oracle/rows.h"

#include <math.h>

enum { TOKENS = 3000, HEAD_DIM = 2 * BLOCK_LENGTH };

static float tokens[TOKENS][HEAD_DIM];

/* Values at the ties between two levels, where a division or a fused product that is one bit off shows. */
static void fill_with_ties(generator *g, float *block, int levels) {
    float scale = (float)exp2(random_real(g, -12, 6));
    for (int n = 0; n < BLOCK_LENGTH; n++)
        block[n] = scale * ((float)random_int(g, -levels, levels - 1) + 0.5F);
    for (int n = 0; n < 2; n++) /* so that opposite extremes compete */
        block[random_int(g, 0, BLOCK_LENGTH - 1)] = scale * (float)(one_in(g, 2) ? levels : -levels);
}

/* The first token stays zero. */
static void make_tokens(void) {
    generator g = {1};
    for (int token = 1; token < TOKENS; token++) {
        double magnitude = exp2(random_real(&g, -20, 10));
        for (int n = 0; n < BLOCK_LENGTH; n++)
            tokens[token][n] = (float)random_real(&g, -magnitude, magnitude);
        fill_with_ties(&g, &tokens[token][BLOCK_LENGTH], token % 2 ? 127 : 8);
    }
}

static void assert_holds_the_tokens(const layer *l, const clattn_tensor *stored, clattn_type type) {
    size_t size = clattn_type_bytes(type, HEAD_DIM);
    size_t stride = stored->layout == CLATTN_STRIDED ? stored->row_stride : size;
    for (int token = 0; token < TOKENS; token++) {
        unsigned char got[sizeof tokens[0]], expected[sizeof tokens[0]];
        assert_cl(clEnqueueReadBuffer(clattn_device_queue(l->device), stored->buffer, CL_TRUE,
                                      stored->offset + token * stride, size, got, 0, NULL, NULL));
        assert_ok(clattn_from_floats(type, tokens[token], HEAD_DIM, expected, &last_error));
        assert_memory_equal(got, expected, size);
    }
}

static void check_types(clattn_type k_type, clattn_type v_type) {
    /* Nothing attends, so the kernel is the one that compiles fastest. */
    layer l = layer_open(
        NULL, (clattn_plan_options){
                  .heads = 1, .head_dim = HEAD_DIM, .k_type = k_type, .v_type = v_type, .kernel = "simple"});
    const clattn_cache_options options = {.size = sizeof options, .batch = 1, .capacity = TOKENS};
    const clattn_args args = {
        .size = sizeof args, .batch = 1, .kv_len = TOKENS, .k = {.host = tokens}, .v = {.host = tokens}};
    clattn_cache *cache = NULL;
    clattn_cache_info info = {.size = sizeof info};
    assert_ok(clattn_cache_create(l.plan, &options, &cache, &last_error));
    assert_ok(clattn_cache_append_host(cache, &args, &last_error));
    assert_ok(clattn_cache_describe(cache, 0, &info, &last_error));
    assert_holds_the_tokens(&l, &info.k, k_type);
    assert_holds_the_tokens(&l, &info.v, v_type);
    clattn_cache_release(cache);
    layer_close(&l);
}

static void quantised_blocks(void **state) {
    check_types(CLATTN_Q8_0, CLATTN_Q4_0);
    check_types(CLATTN_Q4_1, CLATTN_Q5_0);
    check_types(CLATTN_Q5_1, CLATTN_IQ4_NL);
}

static void narrow_floats(void **state) {
    check_types(CLATTN_F16, CLATTN_BF16);
    check_types(CLATTN_F8_E4M3, CLATTN_F8_E4M3);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(quantised_blocks), cmocka_unit_test(narrow_floats)};
    make_tokens();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
