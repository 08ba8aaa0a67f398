#include "problem/test_cases.h"

#include "problem/random.h"
#include "problem/workload.h"

#include <math.h>

#define DEFAULTS "--heads 4 --kv-heads 2"

enum { ALL_FEATURES = CLATTN_WITH_SOFTCAP | CLATTN_WITH_ALIBI | CLATTN_WITH_MASK | CLATTN_WITH_BIAS };

const test_layer test_layers[] = {
    {.name = "f32-64", .flags = "--dim 64", .quick = true},
    {.name = "f16-128", .flags = "--dtype f16 --dim 128", .quick = true},
    {.name = "bf16-64-scores", .flags = "--dtype bf16 --dim 64", .features = ALL_FEATURES, .quick = true},
    {.name = "f32-128-scores", .flags = "--dim 128", .features = ALL_FEATURES},
    {.name = "f16-80-scores", .flags = "--dtype f16 --dim 80", .features = ALL_FEATURES},
    {.name = "f16-64", .flags = "--dtype f16 --dim 64"},
    {.name = "bf16-128", .flags = "--dtype bf16 --dim 128"},
    {.name = "f32-f16-96", .flags = "--kv-dtype f16 --dim 96 --heads 7 --kv-heads 1"},
    {.name = "f32-1", .flags = "--dim 1"},
    {.name = "f32-73-19", .flags = "--dim 73 --value-dim 19"},
    {.name = "f16-41-67", .flags = "--dtype f16 --dim 41 --value-dim 67"},
    {.name = "bf16-256", .flags = "--dtype bf16 --dim 256 --heads 2"},
    {.name = "f16-576-512", .flags = "--dtype f16 --dim 576 --value-dim 512 --heads 2 --kv-heads 1"},
    {.name = "f32-576", .flags = "--dim 576 --heads 1 --kv-heads 1"},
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
    {.name = "softcap", .flags = "--tokens 150 --window 90", .features = CLATTN_WITH_SOFTCAP},
    {.name = "alibi", .flags = "--queries 60 --keys 150", .features = CLATTN_WITH_ALIBI},
    {.name = "dense-mask", .flags = "--queries 140 --keys 200 --batch 2", .features = CLATTN_WITH_MASK},
    {.name = "bias", .flags = "--queries 140 --keys 200 --causal", .features = CLATTN_WITH_BIAS},
    {.name = "all-at-once",
     .flags = "--tokens 150 --prefix 40 --window 100 --left-pad 0,13",
     .features = ALL_FEATURES,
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
           (!(test->features & CLATTN_WITH_ALIBI) ||
            add_per_head(work, 0.125F, 0.25F, &args->alibi, owner, error)) &&
           (!(test->features & CLATTN_WITH_MASK) || add_dense(work, TENSOR_MASK, owner, error)) &&
           (!(test->features & CLATTN_WITH_BIAS) || add_dense(work, TENSOR_BIAS, owner, error));
}

bool test_case_build(const test_layer *layer, const test_case *test, problem *work, scope *owner,
                     clattn_error *error) {
    workload flags = {0};
    if (!flags_parse_line(workload_sections, DEFAULTS, &flags, owner, error) ||
        !flags_parse_line(workload_sections, layer->flags, &flags, owner, error) ||
        !flags_parse_line(workload_sections, test->flags, &flags, owner, error) ||
        !workload_describe(&flags, work, owner, error))
        return false;
    work->layer.features = layer->features;
    return workload_fill(&flags, work, owner, error) &&
           add_nan_tensor(work, TENSOR_LSE, CLATTN_BHSD, owner, error) &&
           add_score_terms(test, work, owner, error) && poison_unseen_keys(work, owner, error);
}
