#include "host/plan/tune.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "host/args/describe.h"
#include "host/check/noise.h"
#include "host/ops/backward.h"
#include "host/ops/forward.h"
#include "host/plan/compile.h"
#include "host/runtime/buffer.h"
#include "host/runtime/tuning_file.h"

enum { MOST_CANDIDATES = 256, FEWEST_RUNS = 3, MOST_RUNS = 50 };
/* decode:tiled is there for speculative decoding, which checks about this many tokens at once. */
enum { DRAFTED_QUERIES = 4 };
/* No GPU has more than 256 for a work-item, and operands need some. */
enum { MOST_REGISTERS = 224 };
static const double seconds_per_candidate = 0.25;
/* A candidate must win by more than the noise of a quiet machine. */
static const double margin = 0.99;

typedef struct search {
    clattn_device *device;
    target target; /* with the work-items that the driver allows this kernel */
    const family *family;
    layer layer;
    clattn_args args; /* the problem that is timed */
    clattn_gradients gradients;
    double flops;
    tiles candidates[MOST_CANDIDATES];
    int count;
    bool stopped; /* by the caller */
} search;

static void add_candidate(search *s, const tiles *sizes) {
    recipe r;
    if (s->count == MOST_CANDIDATES ||
        make_recipe(s->family, &s->target, &s->layer, sizes, &r, NULL) != CLATTN_OK ||
        r.registers > MOST_REGISTERS || (r.emulated && sizes->size[TILE_PAIRS]))
        return;
    for (int n = 0; n < s->count; n++)
        if (memcmp(&s->candidates[n], sizes, sizeof *sizes) == 0)
            return;
    s->candidates[s->count++] = *sizes;
}

static void list_candidates(search *s) {
    const int portable = first_portable_preset(s->family, &s->target, &s->layer);
    for (; s->count <= portable; s->count++)
        preset_tiles(s->family, &s->target, &s->layer, s->count, &s->candidates[s->count]);
    tiles sizes = s->candidates[portable];
    for (int n = 0; pick_tiles(s->family->search_space, n, &sizes); n++)
        add_candidate(s, &sizes);
}

static clattn_status upload_noise(const search *s, clattn_type type, int heads, int rows, int dim,
                                  cl_mem *buffer, clattn_error *error) {
    const size_t count = (size_t)s->args.batch * (size_t)heads * (size_t)rows * (size_t)dim;
    const size_t bytes = clattn_type_bytes(type, count);
    TRY(acquire_buffer(s->device, bytes, buffer, error));
    void *elements = malloc(bytes);
    if (!elements)
        return NO_MEMORY(error);
    uint32_t state = (uint32_t)(uintptr_t)buffer;
    fill_with_noise(type, elements, count, &state);
    const clattn_status status = write_buffer(s->device, *buffer, elements, bytes, error);
    free(elements);
    return status;
}

/* Such a layer is MLA, whose callers pass some of K's columns as V. The GPU kernels make use of that. */
static bool is_latent(const search *s) {
    const layer *l = &s->layer;
    return !s->family->differentiates && l->head_dim > 256 && l->value_dim < l->head_dim &&
           l->v_type == l->k_type;
}

static clattn_tensor view_of_keys(const search *s) {
    const uint64_t row = clattn_type_bytes(s->layer.k_type, (size_t)s->layer.head_dim),
                   head = row * (uint64_t)s->args.kv_len;
    return (clattn_tensor){.buffer = s->args.k.buffer,
                           .layout = CLATTN_STRIDED,
                           .batch_stride = head * (uint64_t)s->layer.kv_heads,
                           .head_stride = head,
                           .row_stride = row};
}

static clattn_status make_problem(search *s, const clattn_tune_options *options, clattn_error *error) {
    const layer *l = &s->layer;
    const clattn_device_info *info = &s->device->target.info;
    const bool decodes = s->family->decodes;
    const int length = options->length                                ? options->length
                       : info->kind == CLATTN_DISCRETE_GPU || decodes ? 4096
                                                                      : 1024;
    /* Enough rows for several rounds of tiles on every compute unit, or enough keys to outgrow the caches. */
    const i64 rows = (i64)info->compute_units * (info->kind == CLATTN_INTEGRATED_GPU ? 128 : 2048);
    const i64 sequences =
        decodes ? DIVIDE_UP(INT64_C(1) << 27, (i64)length * l->kv_heads * (l->head_dim + l->value_dim))
                : DIVIDE_UP(rows, (i64)length * l->heads);
    s->args = (clattn_args){.size = sizeof s->args,
                            .batch = options->batch ? options->batch : (int)sequences,
                            .q_len = !decodes                            ? length
                                     : s->family == &decode_tiled_family ? DRAFTED_QUERIES
                                                                         : 1,
                            .kv_len = length,
                            .causal = true,
                            .dropout = l->features & CLATTN_WITH_DROPOUT ? 0.1F : 0};

    TRY(upload_noise(s, l->type, l->heads, s->args.q_len, l->head_dim, &s->args.q.buffer, error));
    TRY(upload_noise(s, l->k_type, l->kv_heads, length, l->head_dim, &s->args.k.buffer, error));
    if (is_latent(s))
        s->args.v = view_of_keys(s);
    else
        TRY(upload_noise(s, l->v_type, l->kv_heads, length, l->value_dim, &s->args.v.buffer, error));
    TRY(upload_noise(s, l->type, l->heads, s->args.q_len, l->value_dim, &s->args.out.buffer, error));
    if (s->family->differentiates) {
        clattn_gradients *g = &s->gradients;
        TRY(upload_noise(s, CLATTN_F32, l->heads, length, 1, &s->args.lse.buffer, error));
        TRY(upload_noise(s, l->type, l->heads, length, l->head_dim, &g->dq.buffer, error));
        TRY(upload_noise(s, l->k_type, l->kv_heads, length, l->head_dim, &g->dk.buffer, error));
        TRY(upload_noise(s, l->v_type, l->kv_heads, length, l->value_dim, &g->dv.buffer, error));
        g->size = sizeof *g;
        g->dout = s->args.out;
    }
    call c;
    TRY(describe_mask(&s->args, &c, error));
    const int products =
        s->family->differentiates ? 3 * l->head_dim + 2 * l->value_dim : l->head_dim + l->value_dim;
    s->flops = 2.0 * (double)count_pairs(&c) * l->heads * products;
    return CLATTN_OK;
}

/* The fastest of several runs: noise only ever adds time. */
static clattn_status time_candidate(const search *s, const tiles *sizes, double *seconds,
                                    clattn_error *error) {
    compiled_kernel *k = NULL;
    TRY(compile_tiles(s->device, &s->layer, s->family, sizes, NULL, &k, error));
    kernel_set set = kernel_alone(k);
    clattn_status status = CLATTN_OK;
    const double deadline = os_seconds() + seconds_per_candidate;
    for (int run = 0;
         status == CLATTN_OK && run < MOST_RUNS && (run < FEWEST_RUNS || os_seconds() < deadline); run++) {
        const double start = os_seconds();
        status = set.backward ? run_backward_from_host(&set, &s->args, &s->gradients, error)
                              : run_forward_from_host(&set, &s->args, error);
        *seconds = run ? fmin(*seconds, os_seconds() - start) : os_seconds() - start;
    }
    release_kernel(k);
    return status;
}

static clattn_status find_and_save_best(search *s, const clattn_tune_options *options, clattn_error *error) {
    TRY(make_problem(s, options, error));
    list_candidates(s);
    if (options->candidates)
        s->count = (int)lesser(s->count, options->candidates);
    const tiles *best = NULL;
    double best_seconds = INFINITY;
    clattn_error why = {0};
    for (int n = 0; n < s->count && !s->stopped; n++) {
        char text[TILES_TEXT_BYTES];
        format_tiles(&s->candidates[n], text);
        clattn_tune_step step = {
            .size = sizeof step, .index = n, .count = s->count, .kernel = s->family->name, .tiles = text};
        const clattn_status status = time_candidate(s, &s->candidates[n], &step.seconds, &why);
        if (status != CLATTN_OK && !worth_another_try(status))
            return FAIL(error, status, "%s", why.message);
        if (status == CLATTN_OK) {
            step.flops = s->flops / step.seconds;
            step.best = step.seconds < best_seconds * margin;
        } else {
            step.rejection = why.message;
        }
        if (step.best) {
            best = &s->candidates[n];
            best_seconds = step.seconds;
        }
        s->stopped = options->progress && !options->progress(options->progress_user, &step);
    }
    if (!best)
        return FAIL(error, why.status, "no candidate of kernel %s works; the last one: %s", s->family->name,
                    why.message);
    tiles saved = *best;
    saved.used &= ~s->family->by_head_ratio;
    return save_tuned_tiles(s->device, s->family->name, &s->layer, &saved, error);
}

static clattn_status tune_kernel(const compiled_kernel *kernel, const clattn_tune_options *options,
                                 bool *stopped, clattn_error *error) {
    search s = {.device = kernel->device,
                .target = kernel->device->target,
                .family = kernel->family,
                .layer = kernel->layer};
    s.target.info.max_group_size = kernel->group_limit;
    s.layer.mask_fn = NULL;
    const clattn_status status = find_and_save_best(&s, options, error);
    if (is_latent(&s))
        s.args.v.buffer = NULL;
    const clattn_tensor *tensors[] = {&s.args.q,   &s.args.k,       &s.args.v,       &s.args.out,
                                      &s.args.lse, &s.gradients.dq, &s.gradients.dk, &s.gradients.dv};
    for (size_t n = 0; n < LENGTH_OF(tensors); n++)
        recycle_buffer(s.device, tensors[n]->buffer);
    *stopped = s.stopped;
    return status;
}

clattn_status tune_plan(const clattn_plan *plan, const clattn_tune_options *options, clattn_error *error) {
    if (plan->set.forward->backend && !plan->set.backward)
        return FAIL(error, CLATTN_UNSUPPORTED, "a backend has no tiles to tune");
    bool stopped = false;
    for (int kind = 0; kind < KERNEL_KIND_COUNT && !stopped; kind++) {
        const compiled_kernel *kernel = kernel_of_kind(&plan->set, (clattn_kernel_kind)kind);
        if (kernel && kernel->family)
            TRY(tune_kernel(kernel, options, &stopped, error));
    }
    return CLATTN_OK;
}
