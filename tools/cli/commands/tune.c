#include "commands/command.h"
#include "device/engine.h"
#include "problem/workload.h"
#include "support/console.h"

typedef struct tune_options {
    common_flags common;
    layer_flags layer;
    engine_flags engine;
    optional_int batch, tokens, candidates;
    bool backward, dropout;
} tune_options;

static const flag search_flag_table[] = {
    {"--backward", NULL, "tune the backward kernel as well", SWITCH_AT(tune_options, backward)},
    {"--dropout", NULL, "tune for plans with dropout, which have sizes of their own",
     SWITCH_AT(tune_options, dropout)},
    {"--batch", "N", "sequences in the timed problem; the default suits the device",
     INT_AT(tune_options, batch, 1, 1 << 12)},
    {"--tokens", "N", "their length; likewise", INT_AT(tune_options, tokens, 1, 1 << 20)},
    {"--candidates", "N", "try at most N sets of tile sizes for each kernel",
     INT_AT(tune_options, candidates, 1, INT32_MAX)},
    {0},
};

static const flag_section sections[] = {
    {layer_flag_table, offsetof(tune_options, layer), "Layer"},
    {search_flag_table, 0, "Search"},
    {device_flag_table, offsetof(tune_options, engine), "Device"},
    {kernel_flag_table, offsetof(tune_options, engine), NULL},
    COMMON_SECTION,
    {0},
};

static const int32_t common_types[] = {CLATTN_F32, CLATTN_F16, CLATTN_BF16};
static const int32_t common_dims[] = {64, 128};

typedef struct search {
    char label[64];
    char best[160];          /* empty until a candidate works */
    double built_in_seconds; /* 0 if that candidate was rejected */
    double best_seconds;
} search;

static void print_candidate(const clattn_tune_step *step) {
    if (step->rejection) {
        printf("  rejected %s [%s]: %s\n", step->kernel, step->tiles, step->rejection);
        return;
    }
    const char *remark = step->best ? "  best so far" : "";
    printf("%10.3f ms %9.1f GFLOP/s  %s [%s]%s\n", 1e3 * step->seconds, step->flops / 1e9, step->kernel,
           step->tiles, step->index == 0 ? "  built in" : remark);
}

static void print_winner(const search *state) {
    printf("Saved %s", state->best);
    if (state->built_in_seconds > 0)
        printf(", %.2f times the speed of the built-in sizes", state->built_in_seconds / state->best_seconds);
    printf(".\n");
}

static bool on_candidate(void *user, const clattn_tune_step *step) {
    search *state = user;
    progress_hide();
    if (step->index == 0) {
        if (state->best[0]) /* the kernel before this one is done */
            print_winner(state);
        state->built_in_seconds = step->rejection ? 0 : step->seconds;
    }
    print_candidate(step);
    if (step->best) {
        snprintf(state->best, sizeof state->best, "%s [%s]", step->kernel, step->tiles);
        state->best_seconds = step->seconds;
    }
    progress_show((size_t)step->index + 1, (size_t)step->count, "%s, %s", state->label, step->kernel);
    return true;
}

static bool tune_layer(const engine *on, const tune_options *options, const layer_flags *flags,
                       clattn_error *error) {
    clattn_plan_options layer = problem_empty().layer;
    layer_flags_apply(flags, &layer);
    layer.features = CLATTN_WITH_DECODE | (options->backward ? CLATTN_WITH_BACKWARD : 0) |
                     (options->dropout ? CLATTN_WITH_DROPOUT : 0);
    search state = {0};
    snprintf(state.label, sizeof state.label, "%s, head size %d", clattn_type_name(layer.type),
             layer.head_dim);
    const clattn_tune_options tuning = {.size = sizeof tuning,
                                        .batch = options->batch.value,
                                        .length = options->tokens.value,
                                        .candidates = options->candidates.value,
                                        .progress = on_candidate,
                                        .progress_user = &state};

    printf("\n%s\n", state.label);
    progress_show(0, 1, "%s", state.label);
    const bool tuned =
        engine_choose_kernel(on, &layer, error) && ok(clattn_tune(on->device, &layer, &tuning, error));
    progress_hide();
    if (tuned)
        print_winner(&state);
    return tuned;
}

static bool run(const void *untyped, scope *owner, clattn_error *error) {
    const tune_options *options = untyped;
    engine on;
    if (!engine_open(&options->engine, &on, owner, error))
        return false;
    printf("Tuning on %s.\n", on.info.name);

    const size_t types = options->layer.dtype.given ? 1 : COUNT_OF(common_types);
    const size_t dims = options->layer.dim.given ? 1 : COUNT_OF(common_dims);
    size_t tuned = 0;
    for (size_t i = 0; i < types * dims; i++) {
        layer_flags flags = options->layer;
        flags.dtype = (optional_int){true, int_or(flags.dtype, common_types[i / dims])};
        flags.dim = (optional_int){true, int_or(flags.dim, common_dims[i % dims])};
        if (tune_layer(&on, options, &flags, error))
            tuned++;
        else if (error->status == CLATTN_UNSUPPORTED && types * dims > 1)
            printf("Skipped: %s\n", error->message);
        else
            return false;
    }
    return tuned > 0;
}

const command tune_command = {
    .name = "tune",
    .summary = "Find the fastest tile sizes on this device, and save them for later plans",
    .details = "Without --dtype it tunes f32, f16 and bf16, and without --dim head sizes 64 and 128. Each\n"
               "candidate is compiled, checked and timed. Winners go to tuning.txt in the cache folder.\n"
               "It tunes the forward kernel and the decode kernels, or what --kernel names.",
    .examples = "  clattn tune\n"
                "  clattn tune --dtype f16 --dim 128 --tokens 8192\n"
                "  clattn tune --backward --dtype bf16\n"
                "  clattn tune --kernel tiled --dim 64 --candidates 8\n",
    .sections = sections,
    .options_size = sizeof(tune_options),
    .run = run,
};
