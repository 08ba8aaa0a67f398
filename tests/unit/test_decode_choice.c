/* Which decode kernel a GPU with a matrix unit gets, and how its work-groups share a long cache. */
#include "harness/checks.h"

#include "host/families/grid.h"

static const target h100 = {.dialect = DIALECT_NVIDIA,
                            .info = {.kind = CLATTN_DISCRETE_GPU,
                                     .architecture = "sm_90",
                                     .matrix_unit = "nvidia",
                                     .compute_units = 132,
                                     .local_bytes = 49152,
                                     .max_group_size = 1024}};

static layer layer_of(clattn_plan_options options) {
    options.heads = 32;
    options.kv_heads = 8;
    options.head_dim = options.head_dim ? options.head_dim : 128;
    layer l;
    assert_ok(describe_layer(&options, &l, &last_error));
    return l;
}

static void assert_decodes_with(const char *name, clattn_plan_options options) {
    const layer l = layer_of(options);
    assert_string_equal(automatic_family(&h100, &l, true, 0)->name, name);
}

static void the_unit_decodes_all_that_it_may_multiply_but_f32_keys(void **state) {
    const char *const unit = "decode:mma:nvidia", *const scalar = "decode:gpu";
    assert_decodes_with(unit, (clattn_plan_options){.type = CLATTN_BF16, .features = CLATTN_WITH_PAGES});
    assert_decodes_with(unit, (clattn_plan_options){.k_type = CLATTN_F16, .compute_type = CLATTN_F16});
    assert_decodes_with(unit, (clattn_plan_options){.type = CLATTN_F16, .k_type = CLATTN_Q8_0});
    assert_decodes_with(unit, (clattn_plan_options){.type = CLATTN_F16, .features = CLATTN_WITH_BIAS});
    assert_decodes_with(unit, (clattn_plan_options){.type = CLATTN_F16, .head_dim = 256});
    assert_decodes_with(scalar, (clattn_plan_options){.k_type = CLATTN_F16});
    assert_decodes_with(scalar, (clattn_plan_options){.compute_type = CLATTN_F16});
}

/* It takes any type, so a program that names it must go on getting it. */
static void the_name_decode_means_the_scalar_kernel(void **state) {
    const family *f = NULL;
    assert_ok(find_family("decode", &h100, &f, &last_error));
    assert_string_equal(f->name, "decode:gpu");
}

static void a_large_gqa_group_needs_no_kernel_for_one_query(void **state) {
    layer l = layer_of((clattn_plan_options){0});
    l.kv_heads = 2;
    assert_string_equal(automatic_family(&h100, &l, true, 0)->name, "decode:tiled");
}

static void assert_reads_keys_once_on_all_cores(const family *f, layer l) {
    tiles sizes;
    recipe r;
    assert_true(preset_tiles(f, &h100, &l, 0, &sizes));
    assert_ok(make_recipe(f, &h100, &l, &sizes, &r, &last_error));
    for (int queries = 1; queries <= 16; queries++) {
        const call c = {.args = {.batch = 1,
                                 .heads = l.heads,
                                 .kv_heads = l.kv_heads,
                                 .q_len = queries,
                                 .kv_len = 32768,
                                 .rules = {.causal = true, .left = -1, .right = -1}}};
        schedule s;
        assert_ok(schedule_attention(&r, &h100, &l, &c, (call_share){0}, &s, &last_error));
        assert_int_equal(s.grid.groups, s.grid.splits * (u32)l.kv_heads);
        assert_in_range(s.grid.groups, h100.info.compute_units, INT32_MAX);
    }
}

static void one_work_group_reads_each_key_and_all_cores_have_work(void **state) {
    const layer l = layer_of((clattn_plan_options){.type = CLATTN_F16});
    assert_reads_keys_once_on_all_cores(automatic_family(&h100, &l, true, 0), l);
    assert_reads_keys_once_on_all_cores(&decode_tiled_family, l);
}

static uint64_t workspace_of_a_cache(const family *f, const layer *l, int capacity) {
    tiles sizes;
    recipe r;
    assert_true(preset_tiles(f, &h100, l, 0, &sizes));
    assert_ok(make_recipe(f, &h100, l, &sizes, &r, &last_error));
    const call c = {
        .args = {.batch = 64, .q_len = r.few, .kv_len = capacity, .rules = {.left = -1, .right = -1}}};
    return partial_bytes(&r, &h100, l, &c);
}

static void it_takes_no_more_workspace_than_the_scalar_kernel(void **state) {
    const layer l = layer_of((clattn_plan_options){.type = CLATTN_F16});
    for (int capacity = 1024; capacity <= 1 << 20; capacity *= 2)
        assert_in_range(workspace_of_a_cache(automatic_family(&h100, &l, true, 0), &l, capacity), 1,
                        workspace_of_a_cache(&decode_gpu_family, &l, capacity));
}

/* The host cannot see the lengths, so it must allow for 16 queries and a full cache in every sequence. */
static void a_mixed_batch_takes_few_rounds(void **state) {
    const layer l = layer_of((clattn_plan_options){.type = CLATTN_F16});
    const family *f = automatic_family(&h100, &l, true, 0);
    tiles sizes;
    recipe r;
    assert_true(preset_tiles(f, &h100, &l, 0, &sizes));
    assert_ok(make_recipe(f, &h100, &l, &sizes, &r, &last_error));
    call c = {.args = {.batch = 64, .q_len = 512, .kv_len = 32768, .rules = {.left = -1, .right = -1}}};
    c.operands[OPERAND_Q_LENS] = operand_in("q_lens", NULL, 0, sizeof(int32_t[64]));
    schedule s;
    assert_ok(schedule_attention(&r, &h100, &l, &c, (call_share){.most = (short)r.few}, &s, &last_error));
    assert_in_range(s.grid.splits, 2, INT32_MAX);
    int rounds = 1;
    while (next_round(&c, &s))
        rounds++;
    assert_in_range(rounds, 2, 8);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_unit_decodes_all_that_it_may_multiply_but_f32_keys),
        cmocka_unit_test(the_name_decode_means_the_scalar_kernel),
        cmocka_unit_test(a_large_gqa_group_needs_no_kernel_for_one_query),
        cmocka_unit_test(one_work_group_reads_each_key_and_all_cores_have_work),
        cmocka_unit_test(it_takes_no_more_workspace_than_the_scalar_kernel),
        cmocka_unit_test(a_mixed_batch_takes_few_rounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
