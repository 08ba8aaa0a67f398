#include "tools/offline/names.h"

#include <string.h>

#include "host/core/text.h"

/* AMD's driver counts RDNA's CUs in pairs, and Intel's counts execution units. */
static const struct {
    const char *architecture;
    dialect dialect;
    int cores, compute_units, local_kib, max_group_size, intel_lanes;
    bool has_dpas;
} cards[] = {
    {"sm_80", DIALECT_NVIDIA, 108, 108, 48, 1024, 0, false},  /* A100 */
    {"sm_86", DIALECT_NVIDIA, 82, 82, 48, 1024, 0, false},    /* RTX 3090 */
    {"sm_89", DIALECT_NVIDIA, 128, 128, 48, 1024, 0, false},  /* RTX 4090 */
    {"sm_90", DIALECT_NVIDIA, 132, 132, 48, 1024, 0, false},  /* H100 SXM */
    {"sm_120", DIALECT_NVIDIA, 170, 170, 48, 1024, 0, false}, /* RTX 5090 */
    {"gfx90a", DIALECT_AMD, 104, 104, 64, 256, 0, false},     /* MI210 */
    {"gfx942", DIALECT_AMD, 304, 304, 64, 256, 0, false},     /* MI300X */
    {"gfx1030", DIALECT_AMD, 80, 40, 64, 256, 0, false},      /* RX 6900 XT */
    {"gfx1100", DIALECT_AMD, 96, 48, 64, 256, 0, false},      /* RX 7900 XTX */
    {"gfx1151", DIALECT_AMD, 40, 20, 64, 256, 0, false},      /* Radeon 8060S */
    {"gfx1201", DIALECT_AMD, 64, 32, 64, 256, 0, false},      /* RX 9070 XT */
    {"tgllp", DIALECT_INTEL, 6, 96, 64, 512, 8, false},       /* Iris Xe */
    {"mtl", DIALECT_INTEL, 8, 128, 64, 1024, 8, false},       /* Core Ultra 7 155H */
    {"dg2", DIALECT_INTEL, 32, 512, 64, 1024, 8, true},       /* Arc A770 */
    {"pvc", DIALECT_INTEL, 56, 448, 128, 1024, 16, true},     /* Max 1100 */
    {"lnl", DIALECT_INTEL, 8, 64, 128, 1024, 16, true},       /* Arc 140V */
    {"bmg", DIALECT_INTEL, 20, 160, 128, 1024, 16, true},     /* Arc B580 */
};

clattn_status read_gpu(const char *architecture, gpu *g, clattn_error *error) {
    for (size_t n = 0; n < LENGTH_OF(cards); n++) {
        if (strcmp(architecture, cards[n].architecture) != 0)
            continue;
        *g = (gpu){.cores = cards[n].cores,
                   .target = {.dialect = cards[n].dialect,
                              .has_watchdog = true,
                              .info = {.kind = CLATTN_DISCRETE_GPU,
                                       .compute_units = cards[n].compute_units,
                                       .local_bytes = (uint64_t)cards[n].local_kib * 1024,
                                       .max_group_size = cards[n].max_group_size}}};
        clattn_device_info *info = &g->target.info;
        append_text(info->architecture, sizeof info->architecture, "%s", architecture);
        append_text(info->vendor, sizeof info->vendor, "%s",
                    cards[n].dialect == DIALECT_INTEL ? "Intel" : dialect_name(cards[n].dialect));
        infer_units(&g->target, cards[n].intel_lanes, cards[n].has_dpas);
        return CLATTN_OK;
    }
    return INVALID(error, "unknown architecture '%s'", architecture);
}

static clattn_status read_type(const char *name, clattn_plan_options *options, clattn_error *error) {
    static const struct {
        const char *name;
        clattn_type queries, keys, compute;
    } types[] = {
        {"f32", CLATTN_F32, CLATTN_F32, CLATTN_TYPE_DEFAULT},
        {"f16", CLATTN_F16, CLATTN_F16, CLATTN_TYPE_DEFAULT},
        {"bf16", CLATTN_BF16, CLATTN_BF16, CLATTN_TYPE_DEFAULT},
        {"q8_0", CLATTN_F16, CLATTN_Q8_0, CLATTN_TYPE_DEFAULT},
        /* llama.cpp's calls */
        {"f32_in_f16", CLATTN_F32, CLATTN_F16, CLATTN_F16},
        {"f32_over_q8_0", CLATTN_F32, CLATTN_Q8_0, CLATTN_F16},
    };
    for (size_t n = 0; n < LENGTH_OF(types); n++)
        if (strcmp(name, types[n].name) == 0) {
            options->type = types[n].queries;
            options->k_type = types[n].keys;
            options->compute_type = types[n].compute;
            return CLATTN_OK;
        }
    return INVALID(error, "unknown type '%s'", name);
}

static clattn_status read_features(const char *name, clattn_plan_options *options, clattn_error *error) {
    static const struct {
        const char *name;
        uint32_t features;
        clattn_type bias_type;
    } sets[] = {
        {"plain", 0, CLATTN_TYPE_DEFAULT},
        {"pages", CLATTN_WITH_PAGES, CLATTN_TYPE_DEFAULT},
        {"bias", CLATTN_WITH_BIAS, CLATTN_F16},
        {"dropout", CLATTN_WITH_DROPOUT, CLATTN_TYPE_DEFAULT},
        {"drafts", CLATTN_WITH_DROPOUT | CLATTN_WITH_DRAFTS, CLATTN_TYPE_DEFAULT},
        {"all",
         CLATTN_WITH_DROPOUT | CLATTN_WITH_DRAFTS | CLATTN_WITH_SOFTCAP | CLATTN_WITH_ALIBI |
             CLATTN_WITH_MASK | CLATTN_WITH_BIAS | CLATTN_WITH_PAGES | CLATTN_WITH_RING,
         CLATTN_TYPE_DEFAULT},
    };
    for (size_t n = 0; n < LENGTH_OF(sets); n++)
        if (strcmp(name, sets[n].name) == 0) {
            options->features = sets[n].features;
            options->bias_type = sets[n].bias_type;
            return CLATTN_OK;
        }
    return INVALID(error, "unknown features '%s'", name);
}

static clattn_status read_head(const char *text, clattn_plan_options *options, clattn_error *error) {
    const char *rest = text;
    bool is_valid = read_count(&rest, &options->head_dim);
    if (is_valid && (*rest == 'x' || *rest == '/')) {
        rest++;
        is_valid = read_count(&rest, &options->value_dim);
    }
    return is_valid && !*rest ? CLATTN_OK : INVALID(error, "the head '%s' is not like 128 or 192x128", text);
}

bool is_latent(const clattn_plan_options *options) {
    return options->head_dim == 576 && options->value_dim == 512;
}

clattn_status read_layer(const char *type, const char *head, const char *features,
                         clattn_plan_options *options, clattn_error *error) {
    *options = (clattn_plan_options){.size = sizeof *options, .kv_heads = 1};
    TRY(read_type(type, options, error));
    TRY(read_head(head, options, error));
    options->heads = is_latent(options) ? 128 : 4;
    return read_features(features, options, error);
}
