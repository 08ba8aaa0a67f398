/* Runs one kernel through cases.h on the device that CLATTN_DEVICE selects. */
#include "device/cases.h"
#include "device/layers.h"
#include "harness/checks.h"
#include "harness/layer.h"
#include "oracle/rows.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

static const char usage[] =
    "usage: test_kernel KERNEL [LAYERS] [CASE] [TILES] [BACKWARD_TILES]\n"
    "       test_kernel --list\n"
    "KERNEL may be a GPU's decode kernel after 'tiled+', which then makes its summaries.\n"
    "LAYERS is 'all', or names from layers.c with commas between. CASE may hold * and ?.\n";

/* A plan gets these by naming the forward kernel beside them. */
static const struct {
    const char *name, *beside;
} backward_kernels[] = {{"backward:cpu", "blocked"},           {"backward:gpu", "tiled"},
                        {"backward:mma:nvidia", "mma:nvidia"}, {"backward:mma:cdna", "mma:cdna"},
                        {"backward:mma:rdna3", "mma:rdna3"},   {"backward:mma:rdna4", "mma:rdna4"},
                        {"backward:mma:dpas8", "mma:dpas8"},   {"backward:mma:dpas16", "mma:dpas16"}};

typedef struct kernel_case {
    struct CMUnitTest test;
    uint32_t needs; /* features */
    bool uses_mask_fn;
    bool has_latent; /* V must fit inside K */
    purpose purpose; /* of the layers that it runs on */
    bool is_forward_only;
    bool is_off_unit; /* a matrix unit's rounding fails it, as the manual says */
} kernel_case;

#define CASE(name) .test = cmocka_unit_test(name)

static const kernel_case cases[] = {
    {CASE(every_small_mask), .purpose = SWEEPS},
    {CASE(masks_at_the_ends_of_the_int_range), .purpose = SWEEPS},
    {CASE(masks_at_tile_edges), .purpose = SWEEPS},
    {CASE(lengths_at_tile_edges)},
    {CASE(random_problems)},
    {CASE(huge_scores), .is_forward_only = true},
    {CASE(ties_among_huge_scores)},
    {CASE(scales_of_any_size)},
    {CASE(softcaps_of_any_size), .needs = CLATTN_WITH_SOFTCAP},
    {CASE(keys_hidden_by_the_dense_mask), .needs = CLATTN_WITH_MASK},
    {CASE(keys_hidden_by_the_bias), .needs = CLATTN_WITH_BIAS},
    {CASE(what_the_bias_hides_changes_no_bit), .needs = CLATTN_WITH_BIAS},
    {CASE(the_lowest_bias_hides_nothing), .needs = CLATTN_WITH_BIAS},
    {CASE(the_lowest_bias_survives_its_scale), .needs = CLATTN_WITH_BIAS | CLATTN_WITH_BIAS_SCALES,
     .is_forward_only = true},
    {CASE(ties_among_drafts), .needs = ALL_FEATURES},
    {CASE(packed_batches)},
    {CASE(one_long_sequence_among_short_ones)},
    {CASE(batch_invariance), .is_forward_only = true},
    {CASE(nan_stays_in_its_sequence)},
    {CASE(pages_of_any_size), .needs = CLATTN_WITH_PAGES, .is_forward_only = true},
    {CASE(pages_hidden_by_the_dense_mask), .needs = CLATTN_WITH_PAGES | CLATTN_WITH_MASK,
     .is_forward_only = true},
    {CASE(rings_around_each_wrap), .needs = CLATTN_WITH_RING, .is_forward_only = true},
    {CASE(long_caches_with_sinks), .is_forward_only = true},
    {CASE(values_inside_the_keys), .needs = ALL_FEATURES, .has_latent = true, .is_forward_only = true},
    {CASE(patchy_dense_masks), .needs = CLATTN_WITH_MASK},
    {CASE(patchy_biases), .needs = CLATTN_WITH_BIAS},
    {CASE(islands_in_a_long_cache), .needs = CLATTN_WITH_BIAS, .is_forward_only = true},
    {CASE(documents_by_mask_fn), .uses_mask_fn = true},
    {CASE(mask_fn_gets_every_variable), .uses_mask_fn = true},
    {CASE(dropout_keeps_the_documented_keys), .needs = CLATTN_WITH_DROPOUT},
    {CASE(dropout_does_not_depend_on_storage), .needs = ALL_FEATURES},
    {CASE(weights_explain_the_output), .needs = ALL_FEATURES},
    {CASE(drafts_show_one_key_a_step), .needs = ALL_FEATURES},
    {CASE(drafts_under_every_option), .needs = ALL_FEATURES},
    {CASE(gradients_repeat_bit_for_bit), .needs = CLATTN_WITH_BACKWARD},
    {CASE(gradients_of_parts_add_up), .needs = CLATTN_WITH_BACKWARD},
    {CASE(gradients_of_any_size), .needs = CLATTN_WITH_BACKWARD},
    {CASE(keys_with_a_large_shared_part), .needs = CLATTN_WITH_BACKWARD, .is_off_unit = true},
    {CASE(addresses_past_4_gib), .needs = ALL_FEATURES},
    {CASE(nothing_is_read_past_the_end)},
    {CASE(a_million_keys), .is_forward_only = true},
    {CASE(a_million_queries), .purpose = MILLION},
    {CASE(small_terms_add_up)},
    {CASE(creeping_scores)},
    {CASE(small_gradients_add_up), .needs = CLATTN_WITH_BACKWARD},
    {CASE(a_million_small_terms_add_up), .purpose = LONG_SUMS},
    {CASE(the_output_may_replace_q), .is_forward_only = true},
    {CASE(empty_extents)},
    {CASE(queries_that_see_nothing)},
    {CASE(bad_tables_of_lengths)},
    {CASE(bad_tables_of_offsets)},
    {CASE(bad_tables_of_caches), .needs = ALL_STORES, .is_forward_only = true},
    {CASE(bad_tables_at_once), .needs = ALL_STORES},
};

typedef struct request {
    const char *kernel, *layers, *pattern, *tiles, *backward_tiles;
} request;

/* cmocka passes nothing to a group's set-up. */
static clattn_plan_options next_options;
static const char *requested_kernel;

static int set_up_next_layer(void **state) {
    set_up_layer(state, next_options);
    const layer *l = *state;
    const clattn_plan_options *o = &l->options;
    print_message("%s (%s%s) on %s: Q %s, K %s, V %s, head sizes %d and %d, features 0x%x\n", l->info.kernel,
                  l->info.tiles, l->info.emulated ? ", emulated" : "",
                  describe_device(clattn_device_id(l->device)).name, clattn_type_name(o->type),
                  clattn_type_name(o->k_type), clattn_type_name(o->v_type), o->head_dim, o->value_dim,
                  o->features);
    if (!(o->features & CLATTN_WITH_BACKWARD))
        return 0;
    print_message("%s (%s)\n", l->backward.kernel, l->backward.tiles);
    /* A plan that has fallen back to another kernel must not pass for this one. */
    return strcmp(l->backward.kernel, requested_kernel) != 0;
}

#define BESIDE_TILED "tiled+"

static clattn_plan_options options_for(const request *r, const layer_under_test *l) {
    clattn_plan_options o = l->options;
    o.kernel = r->kernel;
    if (strncmp(r->kernel, BESIDE_TILED, strlen(BESIDE_TILED)) == 0) {
        o.kernel = "tiled";
        o.decode_kernel = r->kernel + strlen(BESIDE_TILED);
        o.features |= CLATTN_WITH_DECODE;
    }
    o.tiles = r->tiles;
    o.backward_tiles = r->backward_tiles;
    for (int n = 0; n < COUNT(backward_kernels); n++)
        if (strcmp(r->kernel, backward_kernels[n].name) == 0) {
            o.kernel = backward_kernels[n].beside;
            o.features |= CLATTN_WITH_BACKWARD | (o.features & CLATTN_WITH_BIAS ? CLATTN_WITH_DBIAS : 0);
        }
    return o;
}

/* Quantised keys have no gradient. Matrix units multiply only in f16 and bf16, round no dout to f16, and take
 * no head over 256 backward. */
static bool kernel_takes(const clattn_plan_options *o) {
    const bool on_unit = strstr(o->kernel, "mma");
    if (!(o->features & CLATTN_WITH_BACKWARD))
        return !on_unit || o->type || (o->compute_type && o->compute_type != CLATTN_Q8_0);
    if (is_quantised(format_of(o->k_type)) || is_quantised(format_of(o->v_type)))
        return false;
    return !on_unit || ((o->type || o->compute_type == CLATTN_BF16) && o->head_dim <= 256);
}

static bool case_applies(const kernel_case *c, const clattn_plan_options *o, purpose of_layer) {
    bool fits =
        c->purpose == of_layer || (c->purpose == GENERAL && of_layer != MILLION && of_layer != LONG_SUMS);
    if (c->has_latent && !(o->value_dim && o->value_dim < o->head_dim && o->v_type == o->k_type))
        return false;
    if (c->is_off_unit && strstr(o->kernel, "mma"))
        return false;
    return fits && !(c->needs & ~o->features) && (!c->uses_mask_fn || o->mask_fn) &&
           !(c->is_forward_only && o->features & CLATTN_WITH_BACKWARD);
}

static bool is_listed(const layer_under_test *l, const char *list) {
    return strcmp(list, "all") == 0 ? l->purpose <= SWEEPS : strstr(list, l->name) != NULL;
}

/* A misspelt name must not pass for a test of its layer. */
static bool names_layers(const char *list) {
    size_t letters = 0;
    for (const layer_under_test *l = layers; l < layers + layer_count; l++)
        letters += strstr(list, l->name) ? strlen(l->name) + strlen(",") : 0;
    return strcmp(list, "all") == 0 || letters == strlen(list) + 1;
}

static bool kernel_passes(const request *r) {
    int ran = 0;
    bool passed = true;
    requested_kernel = r->kernel;
    for (const layer_under_test *l = layers; l < layers + layer_count; l++) {
        next_options = options_for(r, l);
        if (!is_listed(l, r->layers) || !kernel_takes(&next_options))
            continue;
        struct CMUnitTest chosen[COUNT(cases)];
        int count = 0;
        for (const kernel_case *c = cases; c < cases + COUNT(cases); c++)
            if (case_applies(c, &next_options, l->purpose) && fnmatch(r->pattern, c->test.name, 0) == 0)
                chosen[count++] = c->test;
        if (count)
            passed &= !_cmocka_run_group_tests(r->kernel, chosen, count, set_up_next_layer, tear_down_layer);
        ran += count;
    }
    if (ran == 0)
        print_error("no case named %s suits the layers %s\n", r->pattern, r->layers);
    return passed && ran > 0;
}

static void list_kernels(void) {
    for (size_t n = 0; clattn_kernel_name(n); n++)
        puts(clattn_kernel_name(n));
    for (int n = 0; n < COUNT(backward_kernels); n++)
        puts(backward_kernels[n].name);
}

int main(int argc, char **argv) {
    const request r = {.kernel = argv[1],
                       .layers = argc > 2 ? argv[2] : "all",
                       .pattern = argc > 3 ? argv[3] : "*",
                       .tiles = argc > 4 ? argv[4] : NULL,
                       .backward_tiles = argc > 5 ? argv[5] : NULL};
    if (argc < 2 || argc > 6 || !names_layers(r.layers)) {
        fputs(usage, stderr);
        return 2;
    }
    if (strcmp(r.kernel, "--list") != 0)
        return !kernel_passes(&r);
    list_kernels();
    return 0;
}
