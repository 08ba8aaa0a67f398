#include "problem/test_cases.h"

#include "problem/random.h"
#include "problem/visible.h"
#include "problem/workload.h"

#include <math.h>

#define DEFAULTS "--heads 4 --kv-heads 2"

/* Runs of keys that are all visible, partly visible and all hidden, for tiles of each kind. */
#define MASK_FN "j / 128 % 3 == 0 || (j / 128 % 3 == 1 && aux[(b + h + i + j) % 61] + p % 2 > 0)"

enum {
    AUX_LENGTH = 61,
    SCORE_TERMS = CLATTN_WITH_SOFTCAP | CLATTN_WITH_ALIBI | CLATTN_WITH_MASK | CLATTN_WITH_BIAS |
                  CLATTN_WITH_BIAS_SCALES,
    CACHES = CLATTN_WITH_PAGES | CLATTN_WITH_RING,
    TRAINING = CLATTN_WITH_BACKWARD | CLATTN_WITH_DROPOUT | CLATTN_WITH_WEIGHTS | CLATTN_WITH_DRAFTS
};

const test_layer test_layers[] = {
    {.name = "f32-64", .flags = "--dim 64", .quick = true},
    {.name = "f16-128", .flags = "--dtype f16 --dim 128", .quick = true},
    {.name = "bf16-64-scores", .flags = "--dtype bf16 --dim 64", .features = SCORE_TERMS, .quick = true},
    {.name = "f16-q8_0-128",
     .flags = "--dtype f16 --kv-dtype q8_0 --dim 128",
     .features = CACHES,
     .quick = true},
    {.name = "bf16-q4_0-96", .flags = "--dtype bf16 --kv-dtype q4_0 --dim 96", .features = CACHES},
    {.name = "f16-q4_1-64", .flags = "--dtype f16 --kv-dtype q4_1 --dim 64"},
    {.name = "bf16-q5_0-64", .flags = "--dtype bf16 --kv-dtype q5_0 --dim 64"},
    {.name = "f16-q5_1-64", .flags = "--dtype f16 --kv-dtype q5_1 --dim 64"},
    {.name = "f16-iq4_nl-64", .flags = "--dtype f16 --kv-dtype iq4_nl --dim 64"},
    {.name = "f16-f8-128", .flags = "--dtype f16 --kv-dtype f8_e4m3 --dim 128", .features = CACHES},
    {.name = "f32-64-mask-fn",
     .flags = "--dim 64",
     .features = CACHES | CLATTN_WITH_MASK,
     .mask_fn = MASK_FN},
    {.name = "f32-128-scores", .flags = "--dim 128", .features = SCORE_TERMS},
    {.name = "f16-80-scores", .flags = "--dtype f16 --dim 80", .features = SCORE_TERMS},
    {.name = "f16-64", .flags = "--dtype f16 --dim 64"},
    {.name = "bf16-128", .flags = "--dtype bf16 --dim 128"},
    {.name = "f32-f16-96", .flags = "--kv-dtype f16 --dim 96 --heads 7 --kv-heads 1"},
    {.name = "f32-q8_0-64-in-f16", .flags = "--kv-dtype q8_0 --compute-dtype f16 --dim 64"},
    {.name = "f32-q4_0-64-in-q8_0", .flags = "--kv-dtype q4_0 --compute-dtype q8_0 --dim 64"},
    {.name = "f32-1", .flags = "--dim 1"},
    {.name = "f32-73-19", .flags = "--dim 73 --value-dim 19"},
    {.name = "f16-41-67", .flags = "--dtype f16 --dim 41 --value-dim 67"},
    {.name = "bf16-256", .flags = "--dtype bf16 --dim 256 --heads 2"},
    {.name = "f16-576-512", .flags = "--dtype f16 --dim 576 --value-dim 512 --heads 2 --kv-heads 1"},
    {.name = "f32-576", .flags = "--dim 576 --heads 1 --kv-heads 1"},
    {.name = "f32-64-train", .flags = "--dim 64", .features = TRAINING, .quick = true},
    {.name = "bf16-128-train", .flags = "--dtype bf16 --dim 128", .features = CLATTN_WITH_BACKWARD},
    {.name = "f16-80-train",
     .flags = "--dtype f16 --dim 80",
     .features = TRAINING | SCORE_TERMS | CLATTN_WITH_DBIAS},
    {.name = "f32-73-19-train", .flags = "--dim 73 --value-dim 19", .features = TRAINING, .mask_fn = MASK_FN},
    {.name = "f16-576-train",
     .flags = "--dtype f16 --dim 576 --value-dim 512 --heads 2 --kv-heads 1",
     .features = CLATTN_WITH_BACKWARD},
    {0},
};

/* The lengths span several tiles of every kernel, and most are no multiple of one. */
const test_case test_cases[] = {
    {.name = "full", .flags = "--queries 131 --keys 257"},
    {.name = "whole-tiles", .flags = "--tokens 384 --causal"},
    {.name = "cached-keys", .flags = "--queries 37 --keys 300 --causal --layout bshd"},
    {.name = "from-start", .flags = "--queries 70 --keys 200 --causal --align start --q-offset 65"},
    {.name = "few-keys", .flags = "--queries 150 --keys 40 --causal"},
    {.name = "one-query", .flags = "--queries 1 --keys 777 --window 500"},
    {.name = "window", .flags = "--tokens 300 --window 65"},
    {.name = "two-sided", .flags = "--tokens 200 --window-left 17 --window-right 64"},
    {.name = "keep-first", .flags = "--queries 140 --keys 400 --window 40 --keep-first 4"},
    {.name = "prefix", .flags = "--tokens 170 --prefix 0,129"},
    {.name = "chunks", .flags = "--tokens 200 --causal --chunk 48 --left-pad 5,70"},
    {.name = "lengths",
     .flags = "--queries 100 --keys 160 --causal --q-lens 100,1,0,33 --kv-lens 160,77,9,0"},
    {.name = "sinks", .flags = "--tokens 100 --window 16 --left-pad 0,9", .sinks = true},
    {.name = "packed", .flags = "--packed --causal --q-lens 70,1,0,5 --kv-lens 70,300,12,129"},
    /* Long enough for the decode kernels to split the keys and merge the parts. */
    {.name = "long-cache", .flags = "--queries 1 --keys 9000 --causal --kv-lens 9000,300", .sinks = true},
    {.name = "few-queries", .flags = "--queries 5 --keys 6000 --window 4500 --keep-first 4"},
    {.name = "pages",
     .flags = "--queries 140 --keys 400 --page-size 24 --window 97",
     .features = CLATTN_WITH_PAGES},
    {.name = "tiny-pages",
     .flags = "--queries 3 --kv-lens 600,257 --page-size 1 --causal --layout bshd",
     .features = CLATTN_WITH_PAGES},
    {.name = "packed-pages",
     .flags = "--packed --q-lens 70,1,0,5 --kv-lens 70,6000,12,129 --page-size 16 --window 4097",
     .features = CLATTN_WITH_PAGES},
    {.name = "ring",
     .flags = "--queries 20 --kv-lens 500,60 --ring-slots 87 --window 64 --keep-first 4",
     .features = CLATTN_WITH_RING},
    {.name = "long-ring",
     .flags = "--queries 1 --keys 9000 --ring-slots 4100 --window 4100",
     .features = CLATTN_WITH_RING},
    {.name = "softcap", .flags = "--tokens 150 --window 90", .features = CLATTN_WITH_SOFTCAP},
    {.name = "alibi", .flags = "--queries 60 --keys 150", .features = CLATTN_WITH_ALIBI},
    {.name = "dense-mask", .flags = "--queries 140 --keys 200 --batch 2", .features = CLATTN_WITH_MASK},
    {.name = "bias", .flags = "--queries 140 --keys 200 --causal", .features = CLATTN_WITH_BIAS},
    {.name = "all-at-once",
     .flags = "--tokens 150 --prefix 40 --window 100 --left-pad 0,13",
     .features = SCORE_TERMS,
     .sinks = true},
    {.name = "weights",
     .flags = "--queries 50 --keys 170 --prefix 140 --left-pad 0,9",
     .features = CLATTN_WITH_WEIGHTS},
    {.name = "dropout",
     .flags = "--queries 90 --keys 230 --window 130 --batch 2 --dropout 0.17 --seed 98765432109876",
     .features = CLATTN_WITH_DROPOUT | CLATTN_WITH_WEIGHTS},
    {.name = "packed-dropout",
     .flags = "--packed --causal --q-lens 70,1,0,5 --kv-lens 70,300,12,129 --dropout 0.5",
     .features = CLATTN_WITH_DROPOUT},
    {.name = "drafts",
     .flags = "--tokens 100 --draft-steps 3 --q-lens 100,31 --kv-lens 100,31",
     .features = CLATTN_WITH_DRAFTS},
    {.name = "bias-gradient",
     .flags = "--queries 70 --keys 131 --causal --batch 2",
     .features = CLATTN_WITH_BIAS | CLATTN_WITH_DBIAS},
    {.name = "all-training",
     .flags = "--tokens 90 --draft-steps 2 --window 70 --left-pad 0,13 --dropout 0.1",
     .features = TRAINING | SCORE_TERMS,
     .sinks = true},
    {0},
};

bool test_case_applies(const test_layer *layer, const test_case *test) {
    return (test->features & ~layer->features) == 0;
}

static bool add_per_head(const problem *work, float first, float ratio, clattn_array *array, scope *owner,
                         clattn_error *error) {
    float *values = scope_alloc(owner, (size_t)work->layer.heads, sizeof *values, error);
    for (int32_t head = 0; values && head < work->layer.heads; head++)
        values[head] = first * powf(ratio, (float)head);
    array->host = values;
    return values != NULL;
}

/* Hides scattered pairs, and whole rows and columns too, so that there are empty rows and unseen keys. */
static bool add_dense(problem *work, tensor_id id, scope *owner, clattn_error *error) {
    void *elements = problem_allocate(work, id, CLATTN_BHSD, owner, error);
    if (!elements)
        return false;
    const uint32_t keys = (uint32_t)work->args.kv_len;
    const uint32_t count = (uint32_t)(work->args.batch * work->layer.heads * work->args.q_len) * keys;
    for (uint32_t i = 0; i < count; i++) {
        const float value = random_value(id, i);
        const bool hidden = value < -1 || i / keys % 29 == id || i % keys % 11 == id;
        if (id == TENSOR_MASK)
            ((char *)elements)[i] = (char)!hidden;
        else
            ((float *)elements)[i] = hidden ? -INFINITY : value;
    }
    return true;
}

static bool add_score_terms(const test_case *test, problem *work, scope *owner, clattn_error *error) {
    clattn_args *args = &work->args;
    args->softcap = test->features & CLATTN_WITH_SOFTCAP ? 2 : 0;
    return (!test->sinks || add_per_head(work, 3, -0.5F, &args->sinks, owner, error)) &&
           (!test->sinks || !problem_has(work, TENSOR_DOUT) ||
            add_per_head(work, NAN, 1, &work->gradients.dsinks, owner, error)) &&
           (!(test->features & CLATTN_WITH_ALIBI) ||
            add_per_head(work, 0.125F, 0.25F, &args->alibi, owner, error)) &&
           (!(test->features & CLATTN_WITH_BIAS_SCALES) ||
            add_per_head(work, 1.5F, 0.5F, &args->bias_scales, owner, error)) &&
           (!(test->features & CLATTN_WITH_MASK) || add_dense(work, TENSOR_MASK, owner, error)) &&
           (!(test->features & CLATTN_WITH_BIAS) || add_dense(work, TENSOR_BIAS, owner, error));
}

static bool add_aux(problem *work, scope *owner, clattn_error *error) {
    int32_t *aux = scope_alloc(owner, AUX_LENGTH, sizeof *aux, error);
    for (uint32_t i = 0; aux && i < AUX_LENGTH; i++)
        aux[i] = (int32_t)(2 * random_value(0, i));
    work->args.aux.host = aux;
    work->args.aux_length = AUX_LENGTH;
    return aux != NULL;
}

static bool describe(const test_layer *layer, const char *case_flags, workload *flags, problem *work,
                     scope *owner, clattn_error *error) {
    *flags = (workload){0};
    if (!flags_parse_line(workload_sections, DEFAULTS, flags, owner, error) ||
        !flags_parse_line(workload_sections, layer->flags, flags, owner, error) ||
        !flags_parse_line(workload_sections, case_flags, flags, owner, error) ||
        !workload_describe(flags, work, owner, error))
        return false;
    work->layer.mask_fn = layer->mask_fn;
    return true;
}

bool test_layer_describe(const test_layer *layer, clattn_plan_options *options, scope *owner,
                         clattn_error *error) {
    workload flags;
    problem work;
    if (!describe(layer, "", &flags, &work, owner, error))
        return false;
    *options = work.layer;
    options->features = layer->features;
    return true;
}

bool test_case_build(const test_layer *layer, const test_case *test, clattn_plan *plan, problem *work,
                     scope *owner, clattn_error *error) {
    workload flags;
    if (!describe(layer, test->flags, &flags, work, owner, error))
        return false;
    work->layer.features = test->features | (layer->features & CLATTN_WITH_BACKWARD);
    if (!workload_fill(&flags, work, owner, error) ||
        (!work->args.lse.host && !add_nan_tensor(work, TENSOR_LSE, CLATTN_BHSD, owner, error)) ||
        !add_score_terms(test, work, owner, error) || (layer->mask_fn && !add_aux(work, owner, error)))
        return false;
    problem evaluated = *work;
    return (!layer->mask_fn || evaluate_mask_fn(plan, &evaluated, owner, error)) &&
           poison_unseen_keys(&evaluated, owner, error);
}
