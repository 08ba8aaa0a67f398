/* The tile sizes of the GPU kernels, where the built-in ones are not taken as they stand. */
#include "harness/checks.h"

#include <stdio.h>
#include <string.h>

#include "host/families/matrix_unit.h"

static const family *family_named(const char *kernel) {
    const family *f = NULL;
    assert_ok(find_family(kernel, &(target){0}, &f, &last_error));
    return f;
}

static target gpu_with(const family *f, int local_kib, int items) {
    target t = {.info = {.kind = CLATTN_DISCRETE_GPU,
                         .local_bytes = (uint64_t)local_kib * 1024,
                         .max_group_size = items}};
    snprintf(t.info.matrix_unit, sizeof t.info.matrix_unit, "%s", strrchr(f->name, ':') + 1);
    return t;
}

static layer layer_of(int head_dim, int value_dim, uint32_t features) {
    const clattn_plan_options options = {
        .heads = 1, .head_dim = head_dim, .value_dim = value_dim, .type = CLATTN_F16, .features = features};
    layer l;
    assert_ok(describe_layer(&options, &l, &last_error));
    return l;
}

static void assert_valid(const family *f, const target *t, const layer *l, const tiles *sizes) {
    recipe r;
    if (make_recipe(f, t, l, sizes, &r, &last_error) != CLATTN_OK)
        fail_with("head sizes %d and %d: %s", l->head_dim, l->value_dim, last_error.message);
}

static void assert_built_in_sizes_fit(const family *f, int local_kib, int items) {
    const target t = gpu_with(f, local_kib, items);
    for (int dim = 1; dim <= CLATTN_MAX_HEAD_DIM; dim++) {
        for (int n = 0; n < 4; n++) {
            const layer l = layer_of(dim, n % 2 ? dim : CLATTN_MAX_HEAD_DIM + 1 - dim,
                                     n / 2 ? CLATTN_WITH_BIAS | CLATTN_WITH_DROPOUT : 0);
            tiles sizes;
            assert_true(preset_tiles(f, &t, &l, 0, &sizes));
            assert_valid(f, &t, &l, &sizes);
        }
    }
}

static void built_in_sizes_shrink_to_the_device(void **state) {
    for (size_t unit = 0; unit < mma_family_count; unit++) {
        for (int items = 64; items <= 1024; items *= 4) {
            assert_built_in_sizes_fit(&mma_families[unit], 48, items);
            assert_built_in_sizes_fit(&decode_mma_families[unit], 48, items);
        }
    }
}

static void assert_completes_on(target t, const family *f, int head_dim, const char *text,
                                const char *expected) {
    const layer l = layer_of(head_dim, head_dim, 0);
    tiles given = blank_tiles(f, &t, &l);
    assert_ok(parse_tiles(text, &given, &last_error));
    const tiles sizes = complete_tiles(f, &t, &l, given);
    char completed[TILES_TEXT_BYTES];
    format_tiles(&sizes, completed);
    assert_string_equal(completed, expected);
    assert_valid(f, &t, &l, &sizes);
}

static void assert_completes(const char *kernel, int head_dim, const char *text, const char *expected) {
    const family *f = family_named(kernel);
    assert_completes_on(gpu_with(f, 64, 256), f, head_dim, text, expected);
}

/* 0.1 accepted each of these. The last two are not valid beside the first built-in sizes. */
static void some_sizes_are_completed_with_others_that_suit_them(void **state) {
    assert_completes("mma:rdna4", 64, "keys=16", "rows=256 keys=16 items=256 values=128 q_local=0");
    assert_completes("mma:rdna4", 64, "items=128", "rows=128 keys=32 items=128 values=128 q_local=0");
    assert_completes("mma:cdna", 512, "keys=32", "rows=64 keys=32 items=256 values=256 q_local=0");
}

/* The built-in sizes have a team here, but stored ones that name none were found without. */
static void a_team_is_never_completed(void **state) {
    const char *stored = "rows=128 keys=32 items=256 values=128 q_local=0";
    assert_completes("mma:rdna4", 128, stored, stored);
    assert_completes("mma:rdna4", 128, "team=1", stored);
    assert_completes("mma:rdna4", 128, "team=2", "rows=128 keys=32 items=256 values=128 q_local=0 team=2");
}

static int row_fragments(const char *kernel, int head_dim) {
    const family *f = family_named(kernel);
    const target t = gpu_with(f, 64, 256);
    const layer l = layer_of(head_dim, head_dim, 0);
    tiles sizes;
    assert_true(preset_tiles(f, &t, &l, 0, &sizes));
    const int teams = sizes.size[TILE_ITEMS] / unit_of(f)->lanes / key_members(&sizes);
    return sizes.size[TILE_ROWS] / teams / unit_of(f)->rows;
}

/* At head 80, a team would multiply 96 columns. */
static void subgroups_of_rdna_and_dpas_take_two_fragments_of_rows(void **state) {
    static const char *const kernels[] = {"mma:rdna3", "mma:rdna4", "mma:dpas8", "mma:dpas16"};
    for (size_t n = 0; n < LENGTH_OF(kernels); n++) {
        assert_int_equal(row_fragments(kernels[n], 64), 2);
        assert_int_equal(row_fragments(kernels[n], 80), 1);
        assert_int_equal(row_fragments(kernels[n], 128), 2);
    }
}

static void assert_tiles_refused(const char *kernel, const char *text, const char *cause) {
    const family *f = family_named(kernel);
    const target t = {.info = {.kind = CLATTN_DISCRETE_GPU, .local_bytes = 65536, .max_group_size = 256}};
    const layer l = layer_of(128, 128, 0);
    tiles given = blank_tiles(f, &t, &l);
    if (parse_tiles(text, &given, &last_error) == CLATTN_OK) {
        const tiles sizes = complete_tiles(f, &t, &l, given);
        recipe r;
        assert_int_equal(make_recipe(f, &t, &l, &sizes, &r, &last_error), CLATTN_INVALID_ARGUMENT);
    }
    assert_mentions(last_error.message, cause);
}

static void a_refusal_names_the_rule_or_the_known_sizes(void **state) {
    assert_tiles_refused("mma:rdna4", "keys=16 team=2", "keys a multiple of 16 for each");
    assert_tiles_refused("mma:rdna4", "items=32 team=2", "whole teams");
    assert_tiles_refused("mma:rdna4", "k_local=1", "sizes: rows, keys, items, values, q_local, team");
    assert_tiles_refused("decode:mma:rdna4", "team=2", "sizes: rows, keys, items, values, q_local, split");
    assert_tiles_refused("decode:tiled", "keys=32 depth=16 k_local=1", "no more than depth");
}

/* These architectures have sizes of their own, which 0.1 did not. */
static void sizes_of_tiled_are_completed_on_any_architecture(void **state) {
    target t = {.dialect = DIALECT_NVIDIA,
                .info = {.kind = CLATTN_DISCRETE_GPU,
                         .architecture = "sm_120",
                         .local_bytes = 49152,
                         .max_group_size = 1024}};
    assert_completes_on(t, &tiled_family, 128, "keys=48",
                        "rows=64 keys=48 items=128 across=16 depth=16 values=128");
    assert_completes_on(t, &tiled_family, 128, "rows=8",
                        "rows=8 keys=64 items=128 across=16 depth=16 values=128");
    snprintf(t.info.architecture, sizeof t.info.architecture, "sm_86");
    assert_completes_on(t, &tiled_family, 128, "depth=32",
                        "rows=64 keys=64 items=128 across=16 depth=32 values=128");
}

static void assert_preset(const target *t, const layer *l, int index, const char *expected) {
    const family *f = automatic_family(t, l, true, 0);
    tiles sizes;
    char text[TILES_TEXT_BYTES];
    assert_true(preset_tiles(f, t, l, index, &sizes));
    format_tiles(&sizes, text);
    assert_mentions(text, expected);
    assert_valid(f, t, l, &sizes);
}

/* Should the driver refuse them, the next sizes keep to what it reports. */
static void a_wide_head_gets_more_work_items_than_amd_reports(void **state) {
    target t = {.dialect = DIALECT_AMD,
                .info = {.kind = CLATTN_DISCRETE_GPU,
                         .architecture = "gfx1100",
                         .local_bytes = 65536,
                         .max_group_size = 256}};
    infer_units(&t, 0, false);
    const layer latent = layer_of(576, 512, CLATTN_WITH_PAGES), biased = layer_of(576, 512, CLATTN_WITH_BIAS);
    assert_preset(&t, &latent, 0, "rows=64 keys=16 items=512");
    assert_preset(&t, &latent, 1, "rows=16 keys=16 items=256");
    assert_preset(&t, &biased, 0, "rows=16 keys=16 items=256");
    const family *f = automatic_family(&t, &latent, true, 0);
    assert_int_equal(first_portable_preset(f, &t, &latent), 1);
    assert_completes_on(t, f, 576, "keys=16", "rows=16 keys=16 items=256 values=512 q_local=0 split=512");
    t.info.max_group_size = 128;
    assert_preset(&t, &latent, 0, "items=128");
}

static void mla_keeps_its_keys_where_local_memory_allows(void **state) {
    target t = {.dialect = DIALECT_INTEL,
                .info = {.kind = CLATTN_INTEGRATED_GPU, .local_bytes = 65536, .max_group_size = 512}};
    layer latent = layer_of(576, 512, CLATTN_WITH_PAGES), biased = layer_of(576, 512, CLATTN_WITH_BIAS);
    latent.heads = biased.heads = 128;
    assert_preset(&t, &latent, 0, "rows=64 keys=16 items=512 across=16 depth=32 values=512 k_local=1");
    assert_preset(&t, &biased, 0, "values=256 k_local=1");
    t.info.local_bytes = 32768;
    assert_preset(&t, &latent, 0, "values=128 split=512");
}

/* Intel's runtime for CPUs has the dialect of its GPUs, and no DPAS either. */
static void only_a_gpu_without_dpas_makes_room_for_a_bias(void **state) {
    target t = {.dialect = DIALECT_INTEL,
                .info = {.kind = CLATTN_INTEGRATED_GPU, .local_bytes = 65536, .max_group_size = 512}};
    const layer l = layer_of(128, 128, CLATTN_WITH_BIAS);
    tiles sizes;
    assert_true(preset_tiles(&tiled_family, &t, &l, 0, &sizes));
    assert_int_equal(sizes.size[TILE_ACROSS], 8);
    t.info.kind = CLATTN_CPU;
    assert_true(preset_tiles(&tiled_family, &t, &l, 0, &sizes));
    assert_int_equal(sizes.size[TILE_ACROSS], 16);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(built_in_sizes_shrink_to_the_device),
        cmocka_unit_test(some_sizes_are_completed_with_others_that_suit_them),
        cmocka_unit_test(a_team_is_never_completed),
        cmocka_unit_test(subgroups_of_rdna_and_dpas_take_two_fragments_of_rows),
        cmocka_unit_test(a_refusal_names_the_rule_or_the_known_sizes),
        cmocka_unit_test(mla_keeps_its_keys_where_local_memory_allows),
        cmocka_unit_test(sizes_of_tiled_are_completed_on_any_architecture),
        cmocka_unit_test(a_wide_head_gets_more_work_items_than_amd_reports),
        cmocka_unit_test(only_a_gpu_without_dpas_makes_room_for_a_bias)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
