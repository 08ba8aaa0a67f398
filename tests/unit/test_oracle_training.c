/* The oracle's gradients against finite differences, and its dropout, weights and drafts. */
#include "harness/checks.h"
#include "harness/random.h"
#include "oracle/attention.h"
#include "oracle/dropout.h"

#include <math.h>

/* The known answers that Random123 publishes, in tests/kat_vectors. */
static void philox_gives_the_published_answers(void **state) {
    const struct {
        philox_words counter;
        uint64_t key;
        philox_words answer;
    } vectors[] = {
        {{{0, 0, 0, 0}}, 0, {{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}}},
        {{{UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX}},
         UINT64_MAX,
         {{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}}},
        {{{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}},
         0x299f31d0a4093822,
         {{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}}},
    };
    for (int n = 0; n < COUNT(vectors); n++) {
        philox_words got = oracle_philox(vectors[n].counter, vectors[n].key);
        assert_memory_equal(&got, &vectors[n].answer, sizeof got);
    }
}

static void dropout_follows_the_documented_rule(void **state) {
    const uint64_t seed = 0x299f31d0a4093822;
    const int b = 1, head = 2, query = 3;
    philox_words drawn = oracle_philox((philox_words){{7, query, head, b}}, seed);
    for (int n = 0; n < 4; n++) {
        double edge = drawn.word[n] * 0x1p-32;
        assert_true(oracle_dropout_factor(edge, seed, b, head, query, 28 + n) == 1 / (1 - edge));
        assert_true(oracle_dropout_factor(edge + 0x1p-32, seed, b, head, query, 28 + n) == 0);
    }
}

static void drafts_match_their_picture(void **state) {
    const problem p = {.q = {1, 1, 3, 1, NULL},
                       .k = {1, 1, 10, 1, NULL},
                       .sequences = {{.q_len = 3, .kv_len = 3, .left_pad = 1}},
                       .rules = {.draft_steps = 2}};
    const char *const picture[] = {".#..#..#..", ".##..#..#.", ".###..#..#"};
    for (int query = 0; query < p.q.rows; query++)
        for (int slot = 0; slot < p.k.rows; slot++)
            assert_int_equal(oracle_sees(&p, 0, 0, query, slot), picture[query][slot] == '#');
}

static tensor noise(generator *g, tensor t, double low, double high) {
    for (size_t n = 0; n < tensor_count(&t); n++)
        t.values[n] = random_real(g, low, high);
    return t;
}

enum { SOFTCAP = 1, TERMS = 2, SINKS = 4, DROPOUT = 8, DRAFTS = 16, DLSE = 32, ALL_OPTIONS = 63 };

/* Grouped heads, padding, and in the second sequence a query that sees only drafts, or nothing. */
static problem small_problem(int options) {
    generator g = {options};
    int draft_steps = options & DRAFTS ? 2 : 0, slots = 5 + 3 * draft_steps;
    problem p = {.q = noise(&g, tensor_new(2, 4, 3, 3), -2, 2),
                 .k = noise(&g, tensor_new(2, 2, slots, 3), -2, 2),
                 .v = noise(&g, tensor_new(2, 2, slots, 2), -2, 2),
                 .dout = noise(&g, tensor_new(2, 4, 3, 2), -2, 2),
                 .sequences = {{.q_len = 2, .kv_len = 4, .left_pad = 1}, {.q_len = 3, .kv_len = 2}},
                 .rules = {.window = 3, .draft_steps = draft_steps},
                 .softcap = options & SOFTCAP ? 1.5 : 0,
                 .dropout = options & DROPOUT ? 0.3 : 0,
                 .dropout_seed = options,
                 .with_weights = true};
    if (options & TERMS) {
        p.scale = -0.7;
        p.alibi = noise(&g, tensor_new(1, 1, 1, 4), 0, 1);
        p.bias = noise(&g, tensor_new(2, 1, 3, slots), -2, 2);
        p.bias.values[2] = -INFINITY;
    }
    if (options & SINKS)
        p.sinks = noise(&g, tensor_new(1, 1, 1, 4), -1, 1);
    if (options & DLSE)
        p.dlse = noise(&g, tensor_new(2, 4, 3, 1), -2, 2);
    return p;
}

/* Over the queries that are not padding. An lse of -inf is constant, and so adds nothing. */
static double loss(const problem *p) {
    result r = oracle_forward(p);
    double sum = 0;
    for (size_t row = 0; row < tensor_count(&r.lse); row++) {
        if ((int)(row % p->q.rows) >= p->sequences[row / p->q.rows / p->q.heads].q_len)
            continue;
        for (size_t n = row * r.out.columns; n < (row + 1) * r.out.columns; n++)
            sum += p->dout.values[n] * r.out.values[n];
        if (p->dlse.values && isfinite(r.lse.values[row]))
            sum += p->dlse.values[row] * r.lse.values[row];
    }
    result_free(&r);
    return sum;
}

static void assert_is_slope(const problem *p, tensor *input, const tensor *gradient, const char *name) {
    const double step = 1e-5;
    assert_int_equal(tensor_count(gradient), tensor_count(input));
    for (size_t n = 0; n < tensor_count(input); n++) {
        double value = input->values[n];
        input->values[n] = value + step;
        double above = loss(p);
        input->values[n] = value - step;
        double slope = (above - loss(p)) / (2 * step);
        input->values[n] = value;
        if (!(fabs(gradient->values[n] - slope) < 1e-7))
            fail_with("%s[%zu] is %.9g, but the loss has a slope of %.9g", name, n, gradient->values[n],
                      slope);
    }
}

static void gradients_match_finite_differences(void **state) {
    for (int options = 0; options <= ALL_OPTIONS; options++) {
        problem p = small_problem(options);
        result r = oracle_forward(&p);
        oracle_backward(&p, &r);
        assert_is_slope(&p, &p.q, &r.dq, "dq");
        assert_is_slope(&p, &p.k, &r.dk, "dk");
        assert_is_slope(&p, &p.v, &r.dv, "dv");
        assert_is_slope(&p, &p.sinks, &r.dsinks, "dsinks");
        result_free(&r);
        problem_free(&p);
    }
}

static void assert_explains(const problem *p, const result *r, int b, int head, int query) {
    const double *weights = tensor_row(&r->weights, b, head, query);
    for (int column = 0; column < p->v.columns; column++) {
        double sum = 0;
        for (int slot = 0; slot < p->v.rows; slot++)
            sum += weights[slot] * tensor_row(&p->v, b, head / 2, slot)[column];
        assert_true(fabs(sum - tensor_row(&r->out, b, head, query)[column]) < 1e-12);
    }
}

static void the_weights_explain_the_output(void **state) {
    problem p = small_problem(ALL_OPTIONS);
    result r = oracle_forward(&p);
    for (int b = 0; b < p.q.batch; b++)
        for (int head = 0; head < p.q.heads; head++)
            for (int query = 0; query < p.q.rows; query++)
                assert_explains(&p, &r, b, head, query);
    result_free(&r);
    problem_free(&p);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(philox_gives_the_published_answers),
        cmocka_unit_test(dropout_follows_the_documented_rule),
        cmocka_unit_test(drafts_match_their_picture),
        cmocka_unit_test(gradients_match_finite_differences),
        cmocka_unit_test(the_weights_explain_the_output),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
