/* Which layers reach a matrix unit, in which type, and what a plan says when one does not. */
#include "harness/checks.h"

#include <stdio.h>
#include <string.h>

#include "host/families/family.h"
#include "host/runtime/device.h"

enum { UNSET, F32 = CLATTN_F32, F16 = CLATTN_F16, BF16 = CLATTN_BF16, Q8_0 = CLATTN_Q8_0, NO_UNIT = UNSET };
enum { REASON_BYTES = 512 };

static recipe choose(const target *t, int q, int kv, int compute) {
    const clattn_plan_options options = {
        .heads = 1, .head_dim = 64, .type = q, .k_type = kv, .compute_type = compute};
    layer l;
    tiles sizes;
    recipe r;
    assert_ok(describe_layer(&options, &l, &last_error));
    const family *f = automatic_family(t, &l, false, 0);
    assert_true(preset_tiles(f, t, &l, 0, &sizes));
    assert_ok(make_recipe(f, t, &l, &sizes, &r, &last_error));
    return r;
}

static void the_unit_multiplies_in_a_type_that_the_layer_allows(void **state) {
    const target t = {
        .dialect = DIALECT_AMD,
        .info = {
            .kind = CLATTN_DISCRETE_GPU, .matrix_unit = "cdna", .local_bytes = 65536, .max_group_size = 256}};
    const struct {
        int q, kv, compute, expected;
    } cases[] = {
        {F32, F32, UNSET, NO_UNIT}, {F32, F16, UNSET, NO_UNIT}, {F16, F32, UNSET, NO_UNIT},
        {F32, Q8_0, Q8_0, NO_UNIT}, {F16, F16, F32, NO_UNIT},   {F16, F16, UNSET, F16},
        {BF16, Q8_0, UNSET, BF16},  {F16, Q8_0, Q8_0, F16},     {F32, F16, F16, F16},
        {F32, Q8_0, F16, F16},      {F32, F32, BF16, BF16},     {F16, F32, F16, F16},
        {BF16, BF16, F16, F16},     {F16, F16, BF16, F16},
    };
    for (int n = 0; n < COUNT(cases); n++) {
        const recipe r = choose(&t, cases[n].q, cases[n].kv, cases[n].compute);
        assert_string_equal(r.name, cases[n].expected ? "mma:cdna" : "tiled");
        char option[32];
        (void)snprintf(option, sizeof option, "-DCOMPUTE_TYPE=%d", cases[n].expected);
        if (cases[n].expected)
            assert_mentions(r.options, option);
    }
}

static void a_finer_type_keeps_a_cpu_from_rounding_weights_to_bf16(void **state) {
    const target t = {
        .runs_on_cpu = true,
        .has_bf16_pairs = true,
        .info = {.kind = CLATTN_CPU, .vendor = "AuthenticAMD", .vector_width = 16, .max_group_size = 256}};
    for (int compute = UNSET; compute <= Q8_0; compute++)
        assert_int_equal(choose(&t, BF16, BF16, compute).tiles.size[TILE_PAIRS],
                         compute != F32 && compute != F16);
}

static void keep_reason(void *user, clattn_log_level level, const char *line) {
    (void)level;
    if (strstr(line, "matrix unit"))
        (void)snprintf(user, REASON_BYTES, "%s", line);
}

static void the_log_says_why_a_matrix_unit_is_not_used(void **state) {
    char reason[REASON_BYTES] = "";
    const clattn_device_options options = {.size = sizeof options, .log = keep_reason, .log_user = reason};
    clattn_device *device = NULL;
    assert_ok(clattn_device_create(&options, &device, &last_error));
    (void)snprintf(device->target.info.matrix_unit, sizeof device->target.info.matrix_unit, "cdna");
    const clattn_plan_options in_f32 = {.size = sizeof in_f32, .heads = 2, .head_dim = 16};
    clattn_plan *plan = NULL;
    assert_ok(clattn_plan_create(device, &in_f32, &plan, &last_error));
    assert_mentions(reason, "not using the matrix unit: kernel mma:cdna needs");
    assert_mentions(reason, "compute_type");
    clattn_plan_release(plan);
    clattn_device_release(device);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_unit_multiplies_in_a_type_that_the_layer_allows),
        cmocka_unit_test(a_finer_type_keeps_a_cpu_from_rounding_weights_to_bf16),
        cmocka_unit_test(the_log_says_why_a_matrix_unit_is_not_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
