/* A bad entry in a table on the device harms only the sequences that it describes, and no access leaves a
 * buffer. The sizes are tiny, so that a simulator such as Oclgrind can watch every access. */
#include "device/cases.h"

#include "harness/checks.h"
#include "harness/generate.h"

#include <math.h>

enum { BATCH = 5, VICTIM = 2, PAGE_SIZE = 4, RING_SLOTS = 6 };

/* Loose bounds, since tight ones would by themselves keep a sequence out of its neighbours. */
enum { Q_BOUND = 8, KV_BOUND = 3 * PAGE_SIZE };

static trial small_trial(const layer *l, arrangement a) {
    static const int q_lens[BATCH] = {2, 1, 2, 1, 2}, kv_lens[BATCH] = {3, 2, 6, 1, 5};
    trial t = trial_new(l, BATCH, Q_BOUND, KV_BOUND, 1);
    for (int b = 0; b < BATCH; b++)
        t.problem.sequences[b] = (sequence){.q_len = q_lens[b], .kv_len = kv_lens[b]};
    t.problem.rules.causal = true;
    t.problem.with_weights = l->options.features & CLATTN_WITH_WEIGHTS;
    t.arrangement = a;
    t.all_tables = true;
    trial_stage(&t);
    return t;
}

static void spoil(trial *t, operand table, int index, int32_t value) {
    storage_set_entry(t->layer->device, &t->stored[table], index, value);
}

/* The sequences from `first` to `last` may get any result. */
static void run_and_check_others(trial *t, int first, int last) {
    trial_run(t);
    trial_collect(t);
    for (int b = 0; b < BATCH; b++)
        if (b < first || b > last)
            trial_compare_sequence(t, b);
    trial_free(t);
}

static const arrangement packing = {.packed_queries = true, .keys = PACKED, .spare = 1};

static void check_offset(const layer *l, operand table, int index, int32_t value) {
    trial t = small_trial(l, packing);
    spoil(&t, table, index, value);
    run_and_check_others(&t, index - 1, index);
}

static void check_offsets(const layer *l, operand table, int tokens) {
    for (int index = 0; index <= BATCH; index++) {
        check_offset(l, table, index, index % 2 ? INT32_MIN : -1);
        check_offset(l, table, index, index % 2 ? INT32_MAX : tokens + 1);
    }
    /* These pass two neighbours. With one, nothing would tell which of the two entries is the bad one. */
    check_offset(l, table, VICTIM, 0);
    check_offset(l, table, VICTIM, tokens);
}

void bad_tables_of_offsets(void **state) {
    const layer *l = *state;
    trial t = small_trial(l, packing);
    check_offsets(l, CU_Q, t.args.q_tokens);
    check_offsets(l, CU_KV, t.args.kv_tokens);
    trial_free(&t);
}

static const arrangement paging = {.keys = PAGED, .page_size = PAGE_SIZE};
static const arrangement rings = {.keys = RING, .ring_slots = RING_SLOTS};

static void pages_outside_the_pool(const layer *l) {
    enum { WIDTH = KV_BOUND / PAGE_SIZE };
    const int32_t pages[] = {INT32_MIN, -2, -1, BATCH * WIDTH, INT32_MAX};
    for (int n = 0; n < COUNT(pages); n++) {
        trial t = small_trial(l, paging);
        spoil(&t, PAGE_TABLE, VICTIM * WIDTH + n % 2, pages[n]);
        run_and_check_others(&t, VICTIM, VICTIM);
    }
}

/* The last sequence's, after which the table and the rings end. The last length has lost keys of a ring. */
static void bad_lengths(const layer *l, arrangement a) {
    const int32_t lengths[] = {-1, INT32_MAX, KV_BOUND + 1, KV_BOUND};
    for (int n = 0; n < COUNT(lengths); n++) {
        trial t = small_trial(l, a);
        spoil(&t, KV_LENS, BATCH - 1, lengths[n]);
        run_and_check_others(&t, BATCH - 1, BATCH - 1);
    }
}

void bad_tables_of_caches(void **state) {
    pages_outside_the_pool(*state);
    bad_lengths(*state, paging);
    bad_lengths(*state, rings);
}

/* Every slot is in use and there are gaps all round, so NaN can only come from outside the sequence. */
static void check_garbage(const layer *l, operand table, int32_t garbage, int draft_steps) {
    trial t = trial_new(l, 3, 5, 9 + 5 * draft_steps, 1);
    add_drafts(&t, draft_steps);
    t.all_tables = true;
    t.problem.rules.own_prefixes = true;
    trial_place_all(&t, (placement){.layout = CLATTN_STRIDED});
    trial_stage(&t);
    spoil(&t, table, 1, garbage);
    trial_run(&t);
    trial_collect(&t);
    const operand outputs[] = {OUT, DQ, DK, DV};
    for (int which = 0; which < COUNT(outputs); which++) {
        const tensor *got = result_tensor(&t.got, outputs[which]);
        for (size_t n = 0; n < tensor_count(got); n++)
            if (isnan(got->values[n]))
                fail_with("%d in %s gave NaN in %s", garbage, operand_names[table],
                          operand_names[outputs[which]]);
    }
    trial_compare_sequence(&t, 0);
    trial_compare_sequence(&t, 2);
    trial_free(&t);
}

void bad_tables_of_lengths(void **state) {
    const layer *l = *state;
    const operand tables[] = {Q_LENS, KV_LENS, LEFT_PAD, PREFIXES};
    const int32_t garbage[] = {INT32_MIN, -1, 6, 10, INT32_MAX};
    for (int n = 0; n < COUNT(tables); n++)
        for (int m = 0; m < COUNT(garbage); m++)
            for (int steps = 0; steps <= (l->options.features & CLATTN_WITH_DRAFTS ? 1 : 0); steps++)
                check_garbage(l, tables[n], garbage[m], steps);
}

static void bad_offsets_at_once(const layer *l) {
    const int32_t entries[][2] = {{0, INT32_MIN}, {VICTIM, 0}, {VICTIM, INT32_MAX}, {BATCH, INT32_MAX}};
    for (int n = 0; n < COUNT(entries); n++) {
        trial t = small_trial(l, packing);
        spoil(&t, CU_Q, entries[n][0], entries[n][1]);
        spoil(&t, CU_KV, entries[n][0], entries[n][1]);
        run_and_check_others(&t, entries[n][0] - 1, entries[n][0]);
    }
}

/* Only the first sequence is left alone. */
static void bad_lengths_at_once(const layer *l, arrangement a) {
    const int32_t garbage[BATCH] = {0, INT32_MIN, KV_BOUND + 1, -1, INT32_MAX};
    trial t = small_trial(l, a);
    for (int b = 1; b < BATCH; b++) {
        spoil(&t, Q_LENS, b, b == 3 ? -1 : INT32_MAX);
        spoil(&t, KV_LENS, b, b == 1 ? KV_BOUND : garbage[b]);
        if (a.keys == PADDED)
            spoil(&t, LEFT_PAD, b, b == 1 ? KV_BOUND - 1 : garbage[b - 1]);
        if (a.keys == PAGED)
            spoil(&t, PAGE_TABLE, b * (KV_BOUND / PAGE_SIZE) + b % 3,
                  b == 2 ? BATCH * KV_BOUND / PAGE_SIZE : garbage[b]);
    }
    run_and_check_others(&t, 1, BATCH - 1);
}

/* Each kind of damage from the cases above, in few enough calls to simulate every kernel. */
void bad_tables_at_once(void **state) {
    const layer *l = *state;
    bad_offsets_at_once(l);
    bad_lengths_at_once(l, (arrangement){0});
    if (!(l->options.features & CLATTN_WITH_BACKWARD)) {
        bad_lengths_at_once(l, paging);
        bad_lengths_at_once(l, rings);
    }
}
