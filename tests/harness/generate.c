#include "harness/generate.h"

#include "oracle/mask_fn.h"

#include <math.h>

tensor randomised(generator *g, tensor t, clattn_type type, double low, double high) {
    for (size_t n = 0; n < tensor_count(&t); n++)
        t.values[n] = random_real(g, low, high);
    round_rows(format_of(type), &t);
    return t;
}

static tensor pairwise_tensor(trial *t) {
    const problem *p = &t->problem;
    int batch = one_in(&t->random, 3) ? 1 : p->q.batch;
    int heads = one_in(&t->random, 3) ? 1 : p->q.heads;
    int rows = one_in(&t->random, 4) ? 1 : p->q.rows;
    return tensor_new(batch, heads, rows, p->k.rows);
}

void add_mask(trial *t) {
    tensor mask = pairwise_tensor(t);
    for (size_t n = 0; n < tensor_count(&mask); n++)
        mask.values[n] = one_in(&t->random, 4) ? 0 : random_int(&t->random, 1, UINT8_MAX);
    t->problem.mask = mask;
}

void add_bias_scales(trial *t) {
    tensor_free(&t->problem.bias_scales);
    t->problem.bias_scales =
        randomised(&t->random, tensor_new(1, 1, 1, t->problem.q.heads), CLATTN_F32, 0.01, 2);
}

void add_bias(trial *t) {
    tensor bias = randomised(&t->random, pairwise_tensor(t), t->layer->options.bias_type, -3, 3);
    for (size_t n = 0; n < tensor_count(&bias); n++)
        if (one_in(&t->random, 4))
            bias.values[n] = -INFINITY;
    t->problem.bias = bias;
    if (t->layer->options.features & CLATTN_WITH_BIAS_SCALES && !one_in(&t->random, 3))
        add_bias_scales(t);
}

/* Steeper slopes would make scores of hundreds, which float32 does not hold to the tolerance. */
void add_alibi(trial *t) {
    t->problem.alibi = randomised(&t->random, tensor_new(1, 1, 1, t->problem.q.heads), CLATTN_F32, 0, 0.1);
}

void add_sinks(trial *t) {
    t->problem.sinks = randomised(&t->random, tensor_new(1, 1, 1, t->problem.q.heads), CLATTN_F32, -2, 5);
}

void add_dropout(trial *t, float chance) {
    t->problem.dropout = chance;
    t->problem.dropout_seed = random_bits(&t->random);
}

void add_dlse(trial *t) {
    if (t->problem.dout.values)
        t->problem.dlse = randomised(&t->random, tensor_like(&t->problem.q, 1), CLATTN_F32, -4, 4);
}

void add_drafts(trial *t, int steps) {
    problem *p = &t->problem;
    p->rules.draft_steps = steps;
    for (int b = 0; b < p->q.batch; b++)
        p->sequences[b].kv_len = oracle_first_draft(p);
}

void add_stripes(trial *t) {
    tensor aux = tensor_new(1, 1, 1, 2);
    aux.values[0] = STRIPES;
    aux.values[1] = random_int(&t->random, 2, 13);
    t->problem.aux = aux;
}

void add_documents(trial *t, int longest) {
    int positions = t->problem.k.rows;
    tensor aux = tensor_new(1, 1, 1, 2 + positions);
    aux.values[0] = DOCUMENTS;
    aux.values[1] = positions;
    for (int position = 0, end = 0; position < positions; position++) {
        if (position == end)
            end += random_int(&t->random, (longest + 1) / 2, longest);
        aux.values[2 + position] = end;
    }
    t->problem.aux = aux;
}

trial complete_trial(const layer *l, placement where) {
    trial t = trial_new(l, 2, 5, 7, 1);
    t.problem.rules.own_prefixes = true;
    t.problem.sequences[0] = (sequence){.q_len = 4, .kv_len = 5, .left_pad = 1, .prefix = 3};
    t.problem.softcap = 4;
    add_mask(&t);
    add_bias(&t);
    add_bias_scales(&t);
    add_alibi(&t);
    add_sinks(&t);
    add_stripes(&t);
    add_dlse(&t);
    trial_place_all(&t, where);
    return t;
}

/* Unset two times in three, so that several rules together still leave keys to see. */
static int sometimes(generator *g, int low, int high) {
    return one_in(g, 3) ? random_int(g, low, high) : 0;
}

static mask_rules random_rules(generator *g, int kv_len) {
    mask_rules rules = {0};
    rules.causal = one_in(g, 2);
    rules.align_start = one_in(g, 3);
    rules.q_offset = sometimes(g, -20, 20);
    rules.window = sometimes(g, 1, kv_len);
    rules.has_distances = !rules.window && one_in(g, 3);
    rules.left = one_in(g, 4) ? -1 : random_int(g, 0, kv_len);
    rules.right = one_in(g, 4) ? -1 : random_int(g, 0, kv_len);
    rules.own_prefixes = one_in(g, 6);
    rules.prefix = rules.own_prefixes ? 0 : sometimes(g, 0, kv_len);
    rules.keep_first = sometimes(g, 0, kv_len / 2);
    rules.chunk = sometimes(g, 1, kv_len);
    return rules;
}

static void vary_sequences(trial *t) {
    problem *p = &t->problem;
    for (int b = 0; b < p->q.batch; b++) {
        sequence *s = &p->sequences[b];
        s->q_len -= sometimes(&t->random, 0, s->q_len);
        s->left_pad = t->arrangement.keys == PADDED ? sometimes(&t->random, 0, s->kv_len) : 0;
        s->kv_len -= s->left_pad;
        s->kv_len -= sometimes(&t->random, 0, s->kv_len);
        s->prefix = random_int(&t->random, 0, p->k.rows);
    }
}

static bool sometimes_uses(trial *t, uint32_t feature) {
    return (t->layer->options.features & feature) && one_in(&t->random, 2);
}

static void vary_scores(trial *t) {
    if (one_in(&t->random, 2))
        t->problem.scale = (float)(random_real(&t->random, -2, 2) / sqrt(t->problem.q.columns));
    if (sometimes_uses(t, CLATTN_WITH_SOFTCAP))
        t->problem.softcap = (float)exp2(random_real(&t->random, -1, 6));
    if (sometimes_uses(t, CLATTN_WITH_ALIBI))
        add_alibi(t);
    if (sometimes_uses(t, CLATTN_WITH_MASK))
        add_mask(t);
    if (sometimes_uses(t, CLATTN_WITH_BIAS))
        add_bias(t);
    if (one_in(&t->random, 3))
        add_sinks(t);
}

static void vary_training(trial *t) {
    if (sometimes_uses(t, CLATTN_WITH_DROPOUT))
        add_dropout(t, (float)random_real(&t->random, 0, 0.7));
    t->problem.with_weights = sometimes_uses(t, CLATTN_WITH_WEIGHTS);
    if (one_in(&t->random, 2))
        add_dlse(t);
}

static void vary_mask_fn(trial *t) {
    if (!t->layer->options.mask_fn || one_in(&t->random, 2))
        return;
    if (one_in(&t->random, 2))
        add_stripes(t);
    else
        add_documents(t, t->problem.k.rows);
}

static key_store random_store(trial *t) {
    if (t->problem.rules.draft_steps || one_in(&t->random, 3))
        return PADDED;
    if (!t->problem.dout.values && sometimes_uses(t, CLATTN_WITH_PAGES))
        return PAGED;
    if (!t->problem.dout.values && sometimes_uses(t, CLATTN_WITH_RING))
        return RING;
    return one_in(&t->random, 2) ? PACKED : PADDED;
}

/* After the rules and the lengths, which say how small a ring may be. */
static void vary_arrangement(trial *t) {
    arrangement *a = &t->arrangement;
    a->packed_queries = !t->problem.rules.draft_steps && one_in(&t->random, a->keys == PACKED ? 2 : 4);
    a->spare = sometimes(&t->random, 1, 3);
    a->gap = sometimes(&t->random, 1, 40);
    if (a->keys == PAGED)
        a->page_size =
            one_in(&t->random, 2) ? 1 << random_int(&t->random, 0, 7) : random_int(&t->random, 1, 99);
    if (a->keys == RING)
        a->ring_slots = smallest_ring(&t->problem) + sometimes(&t->random, 1, 20);
}

static void vary_places(trial *t) {
    bool uses_host = one_in(&t->random, 2);
    for (int n = 0; n < OPERAND_COUNT; n++) {
        t->places[n].layout = (clattn_layout)random_int(&t->random, CLATTN_BHSD, CLATTN_STRIDED);
        t->places[n].on_host = uses_host && one_in(&t->random, 2);
        t->places[n].misaligned = one_in(&t->random, 4);
        t->places[n].unguarded = one_in(&t->random, 4);
    }
    const problem *p = &t->problem;
    t->without_lse = !p->dout.values && !p->with_weights && !p->rules.draft_steps && one_in(&t->random, 5);
    t->without_dsinks = one_in(&t->random, 4);
    t->with_summary = one_in(&t->random, 2);
    t->all_tables = one_in(&t->random, 5);
    t->spoils_idle_queries = one_in(&t->random, 2);
    t->workspace_on_host = one_in(&t->random, 2);
}

trial random_trial(const layer *l, int longest, uint64_t seed) {
    generator extents = {~seed};
    int batch = random_int(&extents, 1, 3);
    bool decodes = one_in(&extents, 3);
    int q_len = random_int(&extents, 1, decodes ? 4 : longest);
    int kv_len = random_int(&extents, 1, decodes && one_in(&extents, 2) ? 6 * longest : longest);
    int steps =
        l->options.features & CLATTN_WITH_DRAFTS && one_in(&extents, 5) ? random_int(&extents, 1, 3) : 0;
    trial t = trial_new(l, batch, q_len, kv_len + steps * q_len, seed);
    t.problem.rules = random_rules(&t.random, kv_len);
    add_drafts(&t, steps);
    t.arrangement.keys = random_store(&t);
    if (one_in(&t.random, 2))
        vary_sequences(&t);
    vary_scores(&t);
    vary_training(&t);
    vary_mask_fn(&t);
    vary_arrangement(&t);
    vary_places(&t);
    return t;
}
