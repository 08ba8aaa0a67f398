/* Creating plans: which kernel and tiles they get, and what they refuse. */
#include "harness/checks.h"
#include "harness/generate.h"

#include <stdio.h>

static const clattn_status invalid = CLATTN_INVALID_ARGUMENT;

/* `change` is an assignment to a copy of valid `options`. */
#define assert_plan_refused(state, change, name)                                                             \
    do {                                                                                                     \
        clattn_plan_options options = plain_options;                                                         \
        clattn_plan *plan = NULL;                                                                            \
        change;                                                                                              \
        assert_refused(clattn_plan_create(((layer *)*(state))->device, &options, &plan, &last_error),        \
                       invalid, name);                                                                       \
        assert_null(plan);                                                                                   \
    } while (0)

static void missing_arguments(void **state) {
    const layer *l = *state;
    clattn_plan *plan = NULL;
    clattn_plan_info info = {.size = sizeof info};
    assert_refused(clattn_plan_create(NULL, &plain_options, &plan, &last_error), invalid, "device");
    assert_refused(clattn_plan_create(l->device, NULL, &plan, &last_error), invalid, "options");
    assert_refused(clattn_plan_create(l->device, &plain_options, NULL, &last_error), invalid, "plan");
    assert_refused(clattn_plan_describe(NULL, CLATTN_FORWARD_KERNEL, &info, &last_error), invalid, "plan");
    assert_refused(clattn_plan_describe(l->plan, CLATTN_FORWARD_KERNEL, NULL, &last_error), invalid, "info");
    assert_refused(clattn_plan_describe(l->plan, CLATTN_ONE_QUERY_KERNEL + 1, &info, &last_error), invalid,
                   "kind");
}

static void bad_heads(void **state) {
    assert_plan_refused(state, options.heads = 0, "heads");
    assert_plan_refused(state, options.heads = -2, "heads");
    assert_plan_refused(state, options.kv_heads = -1, "kv_heads");
    assert_plan_refused(state, (options.heads = 6, options.kv_heads = 4), "kv_heads");
    assert_plan_refused(state, options.head_dim = 0, "head_dim");
    assert_plan_refused(state, options.head_dim = CLATTN_MAX_HEAD_DIM + 1, "head_dim");
    assert_plan_refused(state, options.value_dim = -1, "value_dim");
    assert_plan_refused(state, options.value_dim = CLATTN_MAX_HEAD_DIM + 1, "value_dim");
}

static void bad_types_and_features(void **state) {
    assert_plan_refused(state, options.type = (clattn_type)99, "type");
    assert_plan_refused(state, options.k_type = (clattn_type)99, "k_type");
    assert_plan_refused(state, options.v_type = (clattn_type)-1, "v_type");
    assert_plan_refused(state, options.bias_type = (clattn_type)99, "bias_type");
    assert_plan_refused(state, options.compute_type = (clattn_type)99, "compute_type");
    assert_plan_refused(state, options.compute_type = CLATTN_Q4_0, "compute_type");
    assert_plan_refused(state, options.reserved = 1, "reserved");
    assert_plan_refused(state, options.features = 1U << 31, "features");
}

static void blocks_are_for_keys_and_values_in_whole_heads(void **state) {
    assert_plan_refused(state, (options.head_dim = 32, options.type = CLATTN_Q8_0), "type");
    assert_plan_refused(state, (options.head_dim = 32, options.bias_type = CLATTN_Q4_0), "bias_type");
    assert_plan_refused(state, (options.value_dim = 32, options.k_type = CLATTN_Q8_0), "head_dim");
    assert_plan_refused(state, (options.value_dim = 48, options.v_type = CLATTN_Q4_0), "value_dim");
}

static void an_unknown_kernel_is_told_the_known_ones(void **state) {
    assert_plan_refused(state, options.kernel = "fastest", "fastest");
    assert_non_null(clattn_kernel_name(0));
    for (size_t n = 0; clattn_kernel_name(n); n++)
        assert_mentions(last_error.message, clattn_kernel_name(n));
}

/* Of a backend, only the version at its start is the same in every release. */
static void a_backend_of_another_release(void **state) {
    static const struct { _Alignas(void *) char version[16]; } other = {"0.0.9"};
    clattn_plan_options options = plain_options;
    options.backend = (const clattn_backend *)&other;
    clattn_plan *plan = NULL;
    assert_refused(clattn_plan_create(((layer *)*state)->device, &options, &plan, &last_error),
                   CLATTN_UNSUPPORTED, "0.0.9");
}

static void bad_tiles(void **state) {
    const char *const spellings[] = {"rows",    "rows=",    "rows=0",          "rows=-8",
                                     "rows=8x", "colour=8", "rows=99999999999"};
    for (int n = 0; n < COUNT(spellings); n++)
        assert_plan_refused(state, (options.kernel = "blocked", options.tiles = spellings[n]), "tiles");
    assert_plan_refused(state, (options.kernel = "blocked", options.tiles = "pairs=1"), "bf16");
    assert_plan_refused(state, (options.kernel = "decode:cpu", options.tiles = "level=3"), "1 or 2");
    assert_plan_refused(state, options.tiles = "rows=64", "kernel");
}

static void a_cpu_gets_the_blocked_kernel(void **state) {
    const layer *l = *state;
    bool is_cpu = describe_device(clattn_device_id(l->device)).kind == CLATTN_CPU;
    assert_string_equal(l->info.kernel, is_cpu ? "blocked" : "tiled");
    assert_false(l->info.emulated);
}

static void given_tiles_replace_the_built_in_ones(void **state) {
    const layer *built_in = *state;
    char tiles[32];
    snprintf(tiles, sizeof tiles, "keys=%d", built_in->info.tile_keys / 2);
    clattn_plan_options options = plain_options;
    options.kernel = built_in->info.kernel;
    options.tiles = tiles;

    layer l = layer_open(NULL, options);
    assert_mentions(l.info.tiles, tiles);
    assert_int_equal(l.info.tile_keys, built_in->info.tile_keys / 2);
    assert_int_equal(l.info.tile_rows, built_in->info.tile_rows);
    trial t = random_trial(&l, 100, 1);
    trial_check(&t);
    layer_close(&l);
}

static void a_plan_outlives_its_device(void **state) {
    layer l = layer_open(NULL, plain_options);
    trial t = trial_new(&l, 1, 3, 4, 1);
    trial_place_all(&t, (placement){.on_host = true});
    clattn_device_release(l.device);
    l.device = NULL;
    trial_check(&t);
    layer_close(&l); /* which releases NULL */
}

static void the_version_matches_the_header(void **state) {
    char version[32];
    snprintf(version, sizeof version, "%d.%d.%d", CLATTN_VERSION_MAJOR, CLATTN_VERSION_MINOR,
             CLATTN_VERSION_PATCH);
    assert_string_equal(clattn_version(), version);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(missing_arguments),
        cmocka_unit_test(bad_heads),
        cmocka_unit_test(bad_types_and_features),
        cmocka_unit_test(blocks_are_for_keys_and_values_in_whole_heads),
        cmocka_unit_test(an_unknown_kernel_is_told_the_known_ones),
        cmocka_unit_test(a_backend_of_another_release),
        cmocka_unit_test(bad_tiles),
        cmocka_unit_test(a_cpu_gets_the_blocked_kernel),
        cmocka_unit_test(given_tiles_replace_the_built_in_ones),
        cmocka_unit_test(a_plan_outlives_its_device),
        cmocka_unit_test(the_version_matches_the_header),
    };
    return cmocka_run_group_tests(tests, set_up_plain_layer, tear_down_layer);
}
