/* The sizes that a plan picks unasked fit the GPUs with the least room: Adreno, Mali and Apple's. */
#include "harness/checks.h"

#include "host/families/backward.h"

/* A kernel's own limit on its work-items can be far below the device's, and is no power of two on Adreno. */
static const int item_limits[] = {1024, 384, 288, 256, 192, 128, 64, 32};
static const int local_kib[] = {32, 16};

static void assert_fits(const family *f, const target *t, const layer *l) {
    tiles sizes;
    recipe r;
    assert_true(preset_tiles(f, t, l, 0, &sizes));
    if (make_recipe(f, t, l, &sizes, &r, &last_error) != CLATTN_OK)
        fail_with("head sizes %d and %d, %d heads to a key: %s", l->head_dim, l->value_dim, l->heads,
                  last_error.message);
    assert_in_range(r.items, 1, t->info.max_group_size);
    assert_in_range(r.local_bytes, 1, t->info.local_bytes);
}

static void assert_plan_fits(const target *t, clattn_plan_options options) {
    layer l;
    assert_ok(describe_layer(&options, &l, &last_error));
    const family *forward = automatic_family(t, &l, false, 0);
    assert_ptr_equal(forward, &tiled_family);
    assert_fits(forward, t, &l);
    assert_fits(automatic_family(t, &l, true, 0), t, &l);
    assert_fits(&decode_tiled_family, t, &l);
    assert_fits(backward_family(t, forward), t, &l);
    assert_in_range(make_plain_recipe(&merge_kernel, t, &l).items, 1, t->info.max_group_size);
}

/* Of the features only dropout takes room, and the heads to a key decide a decode's rows. */
static void check_every_layer(const target *t) {
    const uint32_t many_features = CLATTN_WITH_DROPOUT | CLATTN_WITH_DRAFTS | CLATTN_WITH_SOFTCAP |
                                   CLATTN_WITH_ALIBI | CLATTN_WITH_MASK | CLATTN_WITH_BIAS |
                                   CLATTN_WITH_PAGES | CLATTN_WITH_RING;
    for (int dim = 1; dim <= CLATTN_MAX_HEAD_DIM; dim++) {
        const int value_dims[] = {dim, CLATTN_MAX_HEAD_DIM + 1 - dim};
        for (int n = 0; n < 4; n++)
            assert_plan_fits(t, (clattn_plan_options){.heads = 1 << (dim + n) % 4,
                                                      .kv_heads = 1,
                                                      .head_dim = dim,
                                                      .value_dim = value_dims[n % 2],
                                                      .features = n / 2 ? many_features : 0});
    }
}

static void built_in_sizes_fit(void **state) {
    for (int n = 0; n < COUNT(item_limits); n++)
        for (int m = 0; m < COUNT(local_kib); m++)
            check_every_layer(&(target){.info = {.kind = CLATTN_INTEGRATED_GPU,
                                                 .local_bytes = (uint64_t)local_kib[m] * 1024,
                                                 .max_group_size = item_limits[n]}});
}

/* Rusticl 22.3 allows it 32 work-items. The sizes that come next would compile for minutes. */
static void the_backward_kernel_fits_llvmpipe(void **state) {
    const target t = {
        .info = {.name = "llvmpipe", .kind = CLATTN_CPU, .local_bytes = 32768, .max_group_size = 32}};
    layer l;
    assert_ok(describe_layer(&(clattn_plan_options){.heads = 1, .head_dim = 64}, &l, &last_error));
    assert_fits(backward_family(&t, automatic_family(&t, &l, false, 0)), &t, &l);
}

/* Adreno allows the least that OpenCL does. */
static void the_arguments_fit(void **state) {
    assert_in_range(sizeof(launch_args) + MOST_KERNEL_OPERANDS * sizeof(uint64_t), 0, 1024);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(built_in_sizes_fit),
                                       cmocka_unit_test(the_backward_kernel_fits_llvmpipe),
                                       cmocka_unit_test(the_arguments_fit)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
