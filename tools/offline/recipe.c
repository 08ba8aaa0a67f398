/* Prints what the library would compile on a GPU that is not here: a line each for the family's name, its
 * tiles, its work-items, the names of its kernels and its build options, then the source.
 *
 *     clattn-recipe ARCHITECTURE TYPE HEAD_DIM [FEATURES [KERNEL [TILES]]]
 */
#include <stdio.h>
#include <string.h>

#include "host/core/text.h"
#include "host/families/family.h"

/* What each vendor's driver reports. */
static clattn_status make_target(const char *architecture, target *t, clattn_error *error) {
    static const struct {
        const char *start;
        dialect dialect;
        int local_kib, max_group_size, intel_lanes;
        bool has_dpas;
    } drivers[] = {
        {"sm_", DIALECT_NVIDIA, 48, 1024, 0, false}, {"gfx", DIALECT_AMD, 64, 256, 0, false},
        {"tgllp", DIALECT_INTEL, 64, 512, 8, false}, {"dg2", DIALECT_INTEL, 64, 1024, 8, true},
        {"pvc", DIALECT_INTEL, 128, 1024, 16, true},
    };
    for (size_t n = 0; n < LENGTH_OF(drivers); n++) {
        if (!starts_with(architecture, drivers[n].start))
            continue;
        *t = (target){.dialect = drivers[n].dialect,
                      .has_watchdog = true,
                      .info = {.kind = CLATTN_DISCRETE_GPU,
                               .local_bytes = (uint64_t)drivers[n].local_kib * 1024,
                               .max_group_size = drivers[n].max_group_size}};
        append_text(t->info.architecture, sizeof t->info.architecture, "%s", architecture);
        infer_units(t, drivers[n].intel_lanes, drivers[n].has_dpas);
        return CLATTN_OK;
    }
    return INVALID(error, "unknown architecture '%s'", architecture);
}

static clattn_status read_features(const char *name, uint32_t *features, clattn_error *error) {
    static const struct {
        const char *name;
        uint32_t features;
    } sets[] = {
        {"plain", 0},
        {"pages", CLATTN_WITH_PAGES},
        {"dropout", CLATTN_WITH_DROPOUT},
        {"drafts", CLATTN_WITH_DROPOUT | CLATTN_WITH_DRAFTS},
        {"all", CLATTN_WITH_DROPOUT | CLATTN_WITH_DRAFTS | CLATTN_WITH_SOFTCAP | CLATTN_WITH_ALIBI |
                    CLATTN_WITH_MASK | CLATTN_WITH_BIAS | CLATTN_WITH_PAGES | CLATTN_WITH_RING},
    };
    for (size_t n = 0; n < LENGTH_OF(sets); n++)
        if (strcmp(name, sets[n].name) == 0) {
            *features = sets[n].features;
            return CLATTN_OK;
        }
    return INVALID(error, "unknown features '%s'", name);
}

static clattn_status make_layer(const char *type, const char *head_dim, const char *features, layer *l,
                                clattn_error *error) {
    clattn_plan_options options = {.heads = 4, .kv_heads = 1, .type = CLATTN_F32};
    if (strcmp(type, "f32_in_f16") == 0) /* llama.cpp's call */
        options.k_type = options.compute_type = CLATTN_F16;
    else
        while (clattn_type_name(options.type) && strcmp(clattn_type_name(options.type), type) != 0)
            options.type++;
    if (!read_count(&head_dim, &options.head_dim) || *head_dim)
        return INVALID(error, "HEAD_DIM must be a number");
    TRY(read_features(features, &options.features, error));
    return describe_layer(&options, l, error);
}

/* The kernels that have no family and no tiles. */
static bool find_small_recipe(const char *name, const target *t, const layer *l, recipe *r) {
    const plain_kernel *small = strcmp(name, weights_kernel.name) == 0  ? &weights_kernel
                                : strcmp(name, drafts_kernel.name) == 0 ? &drafts_kernel
                                                                        : NULL;
    if (small) {
        *r = make_plain_recipe(small, t, l);
        r->kernels[0] = name;
    }
    return small != NULL;
}

static clattn_status choose_recipe(int argc, char **argv, recipe *r, clattn_error *error) {
    if (argc < 4)
        return INVALID(error, "usage: clattn-recipe ARCHITECTURE TYPE HEAD_DIM [FEATURES [KERNEL [TILES]]]");
    target t;
    layer l;
    TRY(make_target(argv[1], &t, error));
    TRY(make_layer(argv[2], argv[3], argc > 4 ? argv[4] : "plain", &l, error));

    const family *f = automatic_family(&t, &l, false, 0);
    if (argc > 5 && find_small_recipe(argv[5], &t, &l, r))
        return CLATTN_OK;
    if (argc > 5 && strcmp(argv[5], backward_gpu_family.name) == 0) {
        f = &backward_gpu_family;
    } else if (argc > 5) {
        TRY(find_family(argv[5], &t, &f, error));
        TRY(check_family(f, &t, &l, error));
    }
    tiles sizes;
    preset_tiles(f, &t, &l, 0, &sizes);
    TRY(parse_tiles(argc > 6 ? argv[6] : "", &sizes, error));
    return make_recipe(f, &t, &l, &sizes, r, error);
}

int main(int argc, char **argv) {
    recipe r;
    clattn_error error;
    if (choose_recipe(argc, argv, &r, &error) != CLATTN_OK) {
        (void)fprintf(stderr, "clattn-recipe: %s\n", error.message);
        return 2;
    }
    char text[TILES_TEXT_BYTES];
    format_tiles(&r.tiles, text);
    char kernels[256] = "";
    for (int role = 0; role < KERNEL_ROLE_COUNT; role++)
        if (r.kernels[role])
            append_text(kernels, sizeof kernels, " %s", r.kernels[role]);
    return printf("%s\n%s\n%d\n%s\n%s\n%s", r.name, text, r.items, kernels, r.options, r.source) < 0;
}
