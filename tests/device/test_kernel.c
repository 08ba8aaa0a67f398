/* Runs one kernel through cases.h on the device that CLATTN_DEVICE selects. Every layer below compiles the
 * kernel once more, which takes seconds, so there are few layers and many calls. */
#include "device/cases.h"
#include "harness/checks.h"
#include "harness/layer.h"
#include "oracle/mask_fn.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

static const char usage[] = "usage: test_kernel KERNEL [all|half] [CASE] [TILES]\n"
                            "       test_kernel --list\n"
                            "'half' keeps to f16 and bf16. CASE may hold * and ?.\n";

typedef struct layer_under_test {
    clattn_plan_options options;
    bool sweeps_masks; /* masks do not depend on types or head sizes, so one layer in each list does */
} layer_under_test;

static const layer_under_test layers[] = {
    {.options = {.heads = 2, .head_dim = 16}, .sweeps_masks = true},
    {.options =
         {.heads = 4, .kv_heads = 2, .head_dim = 64, .features = ALL_FEATURES, .mask_fn = STEERED_MASK_FN}},
    {.options = {.heads = 1, .head_dim = CLATTN_MAX_HEAD_DIM}},
    {.options = {.heads = 6,
                 .kv_heads = 2,
                 .head_dim = 7,
                 .value_dim = 1,
                 .k_type = CLATTN_BF16,
                 .v_type = CLATTN_F16,
                 .bias_type = CLATTN_BF16,
                 .features = CLATTN_WITH_BIAS | CLATTN_WITH_SOFTCAP}},
    {.options = {.heads = 2, .kv_heads = 1, .head_dim = 128, .type = CLATTN_F16}},
    {.options =
         {.heads = 1, .head_dim = 1, .value_dim = 19, .type = CLATTN_F16, .features = CLATTN_WITH_MASK},
     .sweeps_masks = true},
    {.options = {.heads = 3,
                 .kv_heads = 1,
                 .head_dim = 40,
                 .value_dim = 24,
                 .type = CLATTN_BF16,
                 .bias_type = CLATTN_F16,
                 .features = ALL_FEATURES,
                 .mask_fn = STEERED_MASK_FN}},
    {.options = {.heads = 4,
                 .kv_heads = 1,
                 .head_dim = 64,
                 .value_dim = 32,
                 .type = CLATTN_F16,
                 .k_type = CLATTN_Q8_0,
                 .v_type = CLATTN_Q4_0,
                 .features = ALL_STORES}},
};

static const struct {
    struct CMUnitTest test;
    uint32_t feature;
    bool uses_mask_fn;
    bool is_sweep;
} cases[] = {
    {.test = cmocka_unit_test(every_small_mask), .is_sweep = true},
    {.test = cmocka_unit_test(masks_at_the_ends_of_the_int_range), .is_sweep = true},
    {.test = cmocka_unit_test(masks_at_tile_edges), .is_sweep = true},
    {.test = cmocka_unit_test(lengths_at_tile_edges)},
    {.test = cmocka_unit_test(random_problems)},
    {.test = cmocka_unit_test(huge_scores)},
    {.test = cmocka_unit_test(keys_hidden_by_the_dense_mask), .feature = CLATTN_WITH_MASK},
    {.test = cmocka_unit_test(keys_hidden_by_the_bias), .feature = CLATTN_WITH_BIAS},
    {.test = cmocka_unit_test(the_lowest_bias_hides_nothing), .feature = CLATTN_WITH_BIAS},
    {.test = cmocka_unit_test(packed_batches)},
    {.test = cmocka_unit_test(batch_invariance)},
    {.test = cmocka_unit_test(pages_of_any_size), .feature = CLATTN_WITH_PAGES},
    {.test = cmocka_unit_test(pages_hidden_by_the_dense_mask),
     .feature = CLATTN_WITH_PAGES | CLATTN_WITH_MASK},
    {.test = cmocka_unit_test(rings_around_each_wrap), .feature = CLATTN_WITH_RING},
    {.test = cmocka_unit_test(long_caches_with_sinks)},
    {.test = cmocka_unit_test(patchy_dense_masks), .feature = CLATTN_WITH_MASK},
    {.test = cmocka_unit_test(patchy_biases), .feature = CLATTN_WITH_BIAS},
    {.test = cmocka_unit_test(documents_by_mask_fn), .uses_mask_fn = true},
    {.test = cmocka_unit_test(mask_fn_gets_every_variable), .uses_mask_fn = true},
    {.test = cmocka_unit_test(bad_tables), .feature = ALL_STORES},
    {.test = cmocka_unit_test(empty_extents)},
    {.test = cmocka_unit_test(garbage_in_device_tables)},
};

/* cmocka passes nothing to a group's set-up. */
static clattn_plan_options next_options;

static int set_up_next_layer(void **state) {
    set_up_layer(state, next_options);
    const layer *l = *state;
    const clattn_plan_options *o = &l->options;
    print_message("%s (%s%s) on %s: Q %s, K %s, V %s, head sizes %d and %d, features 0x%x\n", l->info.kernel,
                  l->info.tiles, l->info.emulated ? ", emulated" : "",
                  describe_device(clattn_device_id(l->device)).name, clattn_type_name(o->type),
                  clattn_type_name(o->k_type), clattn_type_name(o->v_type), o->head_dim, o->value_dim,
                  o->features);
    return 0;
}

/* Returns how many cases were chosen. */
static int choose_cases(const layer_under_test *l, const char *pattern, struct CMUnitTest *chosen) {
    int count = 0;
    for (int n = 0; n < COUNT(cases); n++) {
        bool applies = !(cases[n].feature & ~l->options.features) &&
                       (!cases[n].is_sweep || l->sweeps_masks) &&
                       (!cases[n].uses_mask_fn || l->options.mask_fn);
        if (applies && fnmatch(pattern, cases[n].test.name, 0) == 0)
            chosen[count++] = cases[n].test;
    }
    return count;
}

static bool kernel_passes(const char *kernel, bool half_only, const char *pattern, const char *tiles) {
    int ran = 0;
    bool passed = true;
    for (int n = 0; n < COUNT(layers); n++) {
        struct CMUnitTest chosen[COUNT(cases)];
        int count = choose_cases(&layers[n], pattern, chosen);
        if (count == 0 || (half_only && layers[n].options.type == CLATTN_TYPE_DEFAULT))
            continue;
        next_options = layers[n].options;
        next_options.kernel = kernel;
        next_options.tiles = tiles;
        passed &= _cmocka_run_group_tests(kernel, chosen, count, set_up_next_layer, tear_down_layer) == 0;
        ran += count;
    }
    if (ran == 0)
        print_error("no case is named %s\n", pattern);
    return passed && ran > 0;
}

int main(int argc, char **argv) {
    const char *list = argc > 2 ? argv[2] : "all";
    bool half_only = strcmp(list, "half") == 0;
    if (argc < 2 || argc > 5 || (!half_only && strcmp(list, "all") != 0)) {
        fputs(usage, stderr);
        return 2;
    }
    if (strcmp(argv[1], "--list") == 0) {
        for (size_t n = 0; clattn_kernel_name(n); n++)
            puts(clattn_kernel_name(n));
        return 0;
    }
    return !kernel_passes(argv[1], half_only, argc > 3 ? argv[3] : "*", argc > 4 ? argv[4] : NULL);
}
