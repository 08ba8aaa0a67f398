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

/* A few keys of a long cache: some for all queries, and one for a single head's last query alone. */
static trial islands(const layer *l, int q_len, int heads) {
    enum { KEYS = 2900, LONE_KEY = 1700 };
    const sequence sequences[] = {{.q_len = q_len, .kv_len = KEYS},
                                  {.q_len = 1, .kv_len = KEYS - 9, .left_pad = 5}};
    trial t = trial_of(l, sequences, COUNT(sequences), 1);
    tensor *bias = &t.problem.bias;
    *bias = tensor_new(1, heads, q_len, KEYS);
    for (size_t n = 0; n < tensor_count(bias); n++) {
        const int key = (int)(n % KEYS);
        bias->values[n] = (key >= 500 && key < 650) || key > KEYS - 7 ? 0 : -INFINITY;
    }
    tensor_row(bias, 0, heads - 1, q_len - 1)[LONE_KEY] = 4;
    t.with_summary = true;
    return t;
}

void islands_in_a_long_cache(void **state) {
    const layer *l = *state;
    for (int variant = 0; variant < 4; variant++) {
        trial t = islands(l, variant % 2 ? 3 : 1, variant / 2 ? l->options.heads : 1);
        for (operand keys = K; keys <= V; keys++)
            t.places[keys].layout = variant % 2 ? CLATTN_BHSD : CLATTN_BSHD;
        trial_check(&t);
    }
    if (!*l->decode.kernel)
        return;

    /* A bias that belies the summary shows a key of NaN, which only a kernel that skips will miss. */
    trial t = islands(l, 1, 1), wider = islands(l, 1, 1);
    wider.problem.bias.values[1200] = 0;
    trial_stage(&t);
    trial_stage(&wider);
    t.args.summary = trial_summarise(&t);
    t.args.bias = wider.args.bias;
    t.with_summary = false;
    trial_run(&t);
    scratch_release(t.args.summary);
    trial_finish(&t);
    trial_free(&wider);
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
