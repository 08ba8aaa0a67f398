/* Masks that leave whole tiles empty or full, which a summary lets a kernel skip or take unmasked. */
#include "device/cases.h"

#include "harness/checks.h"
#include "harness/generate.h"

#include <math.h>

typedef void (*mask_maker)(trial *t);

/* As a bias. A summary that overlooks one pair takes any of the last three for one of the first two. */
static const struct {
    double most, one;
} patches[] = {{-INFINITY, -INFINITY}, {0, 0}, {-INFINITY, 0}, {0, -INFINITY}, {0, 1}};

/* Taller tiles are summarised in parts, and would only make the oracle slow. */
static int patch_rows(const layer *l) {
    return (int)fmin(fmax(l->tile_rows, 8), 128);
}

static int patch_keys(const layer *l) {
    return (int)fmax(l->tile_keys, 32);
}

/* Patches the size of a tile, whose kinds vary along every axis. */
static tensor patchwork(const trial *t) {
    const problem *p = &t->problem;
    int rows = patch_rows(t->layer), keys = patch_keys(t->layer);
    tensor pairs = tensor_new(p->q.batch, p->q.heads, p->q.rows, p->k.rows);
    for (size_t n = 0; n < tensor_count(&pairs); n++) {
        int key = (int)(n % pairs.columns), query = (int)(n / pairs.columns % pairs.rows);
        int matrix = (int)(n / pairs.columns / pairs.rows);
        int patch = matrix + 2 * (query / rows) + key / keys;
        bool is_the_one =
            query % rows == (patch % 2 ? rows - 1 : 0) && key % keys == (matrix % 2 ? 0 : keys - 1);
        pairs.values[n] =
            is_the_one ? patches[patch % COUNT(patches)].one : patches[patch % COUNT(patches)].most;
    }
    return pairs;
}

static void add_patchy_bias(trial *t) {
    t->problem.bias = patchwork(t);
}

static void add_patchy_mask(trial *t) {
    tensor mask = patchwork(t);
    for (size_t n = 0; n < tensor_count(&mask); n++)
        mask.values[n] = mask.values[n] != -INFINITY;
    t->problem.mask = mask;
}

static void add_long_documents(trial *t) {
    add_documents(t, t->problem.k.rows);
}

/* The seed changes Q, K and V, and not the masks. Padding moves the second sequence off the patches. */
static trial masked_trial(const layer *l, mask_maker add_masks, uint64_t seed) {
    int q_len = patch_rows(l) + 3, kv_len = q_len + 3 * patch_keys(l);
    const sequence sequences[] = {{.q_len = q_len, .kv_len = kv_len},
                                  {.q_len = 2, .kv_len = kv_len - 9, .left_pad = 5}};
    trial t = trial_of(l, sequences, COUNT(sequences), seed);
    t.random = (generator){0};
    add_masks(&t);
    return t;
}

/* The summary is made from other tensors, which are gone by the time it is used. */
static void check_reused_summary(const layer *l, mask_maker add_masks) {
    trial first = masked_trial(l, add_masks, 1);
    trial_stage(&first);
    cl_mem summary = trial_summarise(&first);
    trial_free(&first);
    for (int seed = 2; seed <= 3; seed++) {
        trial t = masked_trial(l, add_masks, seed);
        trial_stage(&t);
        t.args.summary = summary;
        trial_run(&t);
        trial_finish(&t);
    }
    scratch_release(summary);
}

static void check_summaries(const layer *l, mask_maker add_masks) {
    for (int with_summary = 0; with_summary <= 1; with_summary++) {
        trial t = masked_trial(l, add_masks, 1);
        t.with_summary = with_summary;
        trial_check_visible_keys(&t);
    }
    check_reused_summary(l, add_masks);
}

void patchy_dense_masks(void **state) {
    check_summaries(*state, add_patchy_mask);
}

void patchy_biases(void **state) {
    check_summaries(*state, add_patchy_bias);
}

void documents_by_mask_fn(void **state) {
    check_summaries(*state, add_long_documents);
}

/* Padding, packing and the offset keep i, p, j and their places in memory all apart. */
void mask_fn_gets_every_variable(void **state) {
    static const sequence sequences[] = {{.q_len = 10, .kv_len = 31, .left_pad = 2},
                                         {.q_len = 3, .kv_len = 40}};
    for (int seed = 0; seed < 4; seed++) {
        trial t = trial_of(*state, sequences, COUNT(sequences), seed);
        t.problem.rules.q_offset = -3;
        t.arrangement.packed_queries = seed % 2;
        t.with_summary = seed / 2;
        add_stripes(&t);
        trial_check_visible_keys(&t);
    }
}
