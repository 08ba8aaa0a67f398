#include "commands/command.h"
#include "device/engine.h"
#include "problem/workload.h"
#include "support/console.h"

#include <string.h>

typedef struct compile_options {
    common_flags common;
    layer_flags layer;
    optional_int v_dtype, bias_dtype;
    const char *with, *mask_fn;
    bool dry_run;
    engine_flags engine;
} compile_options;

static const flag plan_flag_table[] = {
    {"--v-dtype", KV_TYPE_CHOICES, "V's type, if it is not K's",
     CHOICE_AT(compile_options, v_dtype, CLATTN_F32)},
    {"--bias-dtype", TYPE_CHOICES, "the bias's type; default f32",
     CHOICE_AT(compile_options, bias_dtype, CLATTN_F32)},
    {"--with", "LIST", "the plan's features, such as decode,pages", TEXT_AT(compile_options, with)},
    {"--mask-fn", "EXPR", "the plan's programmable mask", TEXT_AT(compile_options, mask_fn)},
    {"--dry-run", NULL, "compile nothing, and list the kernels that the plan would get",
     SWITCH_AT(compile_options, dry_run)},
    {0},
};

static const flag cache_flag_table[] = {
    {"--cache-dir", "FOLDER", "where the kernels go; default the user's cache folder",
     TEXT_AT(engine_flags, cache_dir)},
    {0},
};

static const flag_section sections[] = {
    {layer_flag_table, offsetof(compile_options, layer), "Plan"},
    {plan_flag_table, 0, NULL},
    ENGINE_SECTIONS(offsetof(compile_options, engine)),
    {cache_flag_table, offsetof(compile_options, engine), NULL},
    COMMON_SECTION,
    {0},
};

#define FOR_EACH_FEATURE(X)                                                                                  \
    X("softcap", CLATTN_WITH_SOFTCAP)                                                                        \
    X("alibi", CLATTN_WITH_ALIBI)                                                                            \
    X("mask", CLATTN_WITH_MASK)                                                                              \
    X("bias", CLATTN_WITH_BIAS)                                                                              \
    X("pages", CLATTN_WITH_PAGES)                                                                            \
    X("ring", CLATTN_WITH_RING)                                                                              \
    X("decode", CLATTN_WITH_DECODE)                                                                          \
    X("merge", CLATTN_WITH_MERGE)                                                                            \
    X("backward", CLATTN_WITH_BACKWARD)                                                                      \
    X("dropout", CLATTN_WITH_DROPOUT)                                                                        \
    X("weights", CLATTN_WITH_WEIGHTS)                                                                        \
    X("drafts", CLATTN_WITH_DRAFTS)                                                                          \
    X("bias-scales", CLATTN_WITH_BIAS_SCALES)                                                                \
    X("dbias", CLATTN_WITH_DBIAS)

#define SPACE_AND_NAME(name, bit) " " name
#define FEATURE_NAMES FOR_EACH_FEATURE(SPACE_AND_NAME)
#define NAME_AND_BIT(name, bit) {name, bit},

/* 0 if there is none. */
static uint32_t feature_named(const char *word, size_t length) {
    static const struct {
        const char *name;
        uint32_t bit;
    } features[] = {FOR_EACH_FEATURE(NAME_AND_BIT)};
    for (size_t i = 0; i < COUNT_OF(features); i++)
        if (strlen(features[i].name) == length && strncmp(features[i].name, word, length) == 0)
            return features[i].bit;
    return 0;
}

static bool read_features(const char *list, uint32_t *features, clattn_error *error) {
    const char *const separators = ", ";
    for (const char *word = list + strspn(list, separators); *word;) {
        const size_t length = strcspn(word, separators);
        const uint32_t bit = feature_named(word, length);
        if (!bit)
            return refuse(error, "--with: '%.*s' is not one of:" FEATURE_NAMES, (int)length, word);
        *features |= bit;
        word += length + strspn(word + length, separators);
    }
    return true;
}

/* Adds those that are not in the cache folder to `missing`. */
static bool list_kernels(const engine *on, const clattn_plan_options *layer, int *missing,
                         clattn_error *error) {
    for (int kind = CLATTN_FORWARD_KERNEL; kind <= CLATTN_ONE_QUERY_KERNEL; kind++) {
        clattn_plan_info info = {.size = sizeof info};
        if (!ok(clattn_plan_query(on->device, layer, (clattn_kernel_kind)kind, &info, error)))
            return false;
        if (*info.kernel)
            printf("%s [%s]: %s\n", info.kernel, info.tiles, info.cached ? "compiled" : "not compiled");
        *missing += *info.kernel && !info.cached;
    }
    return true;
}

static bool run(const void *untyped, scope *owner, clattn_error *error) {
    const compile_options *options = untyped;
    clattn_plan_options layer = problem_empty().layer;
    layer_flags_apply(&options->layer, &layer);
    layer.v_type = (clattn_type)int_or(options->v_dtype, (int32_t)layer.v_type);
    layer.bias_type = (clattn_type)int_or(options->bias_dtype, CLATTN_F32);
    layer.mask_fn = options->mask_fn;
    engine on;
    described_plan plan;
    if ((options->with && !read_features(options->with, &layer.features, error)) ||
        !engine_open(&options->engine, &on, owner, error))
        return false;
    progress_show(0, 1, "compiling");
    if (!options->dry_run && !engine_plan(&on, &layer, &plan, owner, error))
        return false;
    progress_hide();
    int missing = 0;
    if (!engine_choose_kernel(&on, &layer, error) || !list_kernels(&on, &layer, &missing, error))
        return false;
    return options->dry_run || !missing ||
           fail(error, CLATTN_IO_FAILED,
                "the kernels were compiled, but the cache folder does not hold them");
}

const command compile_command = {
    .name = "compile",
    .summary = "Compile a plan's kernels ahead of time, into a cache folder that can be shipped",
    .details =
        "Give the options that the program will create its plan with. The folder serves machines with the\n"
        "same device and driver. The features are:\n " FEATURE_NAMES,
    .examples = "  clattn compile --dtype f16 --heads 32 --kv-heads 8 --dim 128 --with decode,pages "
                "--cache-dir kernels\n"
                "  clattn compile --dtype bf16 --kv-dtype f8_e4m3 --dim 64 --with decode --dry-run\n",
    .sections = sections,
    .options_size = sizeof(compile_options),
    .run = run,
};
