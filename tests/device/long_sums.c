/* Rows so long that one running float would lose their small terms. Each loss has the same sign, so none
 * cancels another. */
#include "device/cases.h"

#include "harness/checks.h"
#include "harness/generate.h"
#include "oracle/rows.h"

#include <math.h>

/* The first is enough for f32 to show the loss of each term, and for every type's sums to be carried. */
enum { THOUSANDS = 4500, MILLION_TERMS = 1 << 20 };

/* Just too small to change a float between 1 and 2. */
#define UNDER_HALF_A_PLACE (0.9 * 0x1p-24)

/* A first row of about 1, and others of about `rest` in the even columns and -rest in the odd. */
static void fill_with_tail(tensor *t, double rest) {
    for (size_t n = 0; n < tensor_count(t); n++)
        t->values[n] = n / t->columns % t->rows == 0 ? 1.0625 : n % t->columns % 2 ? -rest : rest;
}

/* Query i's score is factors[i] times the key's first column. With gradients, dq is mostly the other columns
 * of K under the weights, as the output is of V. */
static trial scored_by_first_column(const layer *l, const double *factors, int queries, int keys) {
    trial t = trial_new(l, 1, queries, keys, 1);
    problem *p = &t.problem;
    p->scale = 1;
    tensor_fill(&p->q, 0);
    for (int head = 0; head < p->q.heads; head++)
        for (int query = 0; query < queries; query++)
            *tensor_row(&p->q, 0, head, query) = factors[query];
    fill_with_tail(&p->k, 1.1);
    fill_with_tail(&p->v, 1.1);
    if (p->dout.values) {
        tensor_fill(&p->dout, 0x1p-10);
        add_dlse(&t);
        tensor_fill(&p->dlse, 1);
    }
    return t;
}

static void round_and_check(trial *t) {
    const clattn_plan_options *o = &t->layer->options;
    round_rows(format_of(type_in_scores(t->layer, o->type)), &t->problem.q);
    round_rows(format_of(o->type), &t->problem.dout);
    round_rows(format_of(type_in_scores(t->layer, o->k_type)), &t->problem.k);
    round_rows(format_of(o->v_type), &t->problem.v);
    trial_check(t);
}

/* Beside the first key's weight of 1, the others have 1 too; 1e-5; half a float's last place; too little for
 * f16; and so little that 16 of them, or 256, are under half a last place together. */
static void check_tails(const layer *l, int keys) {
    const double place = -log(UNDER_HALF_A_PLACE);
    const double leads[] = {0, -log(1e-5), place, place + log(2), place + log(16), place + log(256)};
    trial t = scored_by_first_column(l, leads, COUNT(leads), keys);
    tensor *k = &t.problem.k;
    for (size_t row = 0; row < tensor_count(k) / k->columns; row++)
        k->values[row * k->columns] = row % keys == 0 ? 0 : -1;
    round_and_check(&t);
}

/* Each key tops the last by a hair, or falls short of it. The steepest rise shrinks sums that have been
 * carried. */
static void check_creeping(const layer *l, int keys) {
    const double rises[] = {-4, 0.02, 1, 4, 30};
    trial t = scored_by_first_column(l, rises, COUNT(rises), keys);
    tensor *k = &t.problem.k, *v = &t.problem.v;
    for (size_t row = 0; row < tensor_count(k) / k->columns; row++) {
        const double progress = (double)(row % keys) / keys;
        k->values[row * k->columns] = progress - 1;
        v->values[row * v->columns] = 4 * progress - 2;
    }
    round_and_check(&t);
}

/* With one key and a sink of equal weight, dv, dk and dsinks are plain sums over the queries. */
static void check_gradient_tail(const layer *l, int queries, double rest) {
    trial t = trial_new(l, 1, queries, 1, 1);
    problem *p = &t.problem;
    p->scale = 1;
    tensor_fill(&p->q, 2);
    tensor_fill(&p->k, 0);
    tensor_fill(&p->v, 0);
    add_sinks(&t);
    tensor_fill(&p->sinks, 0);
    fill_with_tail(&p->dout, rest);
    for (size_t n = 0; n < tensor_count(&p->dout); n++)
        p->dout.values[n] *= 2;
    add_dlse(&t);
    fill_with_tail(&p->dlse, rest);
    round_rows(FORMAT_F32, &p->dlse);
    round_and_check(&t);
}

void small_terms_add_up(void **state) {
    check_tails(*state, THOUSANDS);
}

void creeping_scores(void **state) {
    check_creeping(*state, THOUSANDS);
}

void small_gradients_add_up(void **state) {
    check_gradient_tail(*state, THOUSANDS, UNDER_HALF_A_PLACE);
    check_gradient_tail(*state, THOUSANDS, 1.1 / THOUSANDS);
}

void a_million_small_terms_add_up(void **state) {
    const layer *l = *state;
    check_tails(l, MILLION_TERMS);
    check_creeping(l, MILLION_TERMS);
    if (l->options.features & CLATTN_WITH_BACKWARD) {
        check_gradient_tail(l, MILLION_TERMS, UNDER_HALF_A_PLACE);
        check_gradient_tail(l, MILLION_TERMS, UNDER_HALF_A_PLACE / 256);
    }
}

/* Kernels keep sums in the output, which here they must not. */
void the_output_may_replace_q(void **state) {
    const layer *l = *state;
    if (l->options.head_dim != l->options.value_dim || l->options.head_dim > 128) {
        print_message(
            "The output can replace Q only if its rows are as wide, and one work-group writes each.\n");
        skip();
    }
    trial t = trial_new(l, 1, 3, 600, 1);
    trial_stage(&t);
    t.args.out = t.args.q;
    trial_run(&t);
    const storage *q = &t.stored[Q], *out = &t.stored[OUT];
    assert_cl(clEnqueueCopyBuffer(clattn_device_queue(l->device), q->view.buffer, out->view.buffer,
                                  q->view.offset, out->view.offset,
                                  tensor_count(&t.problem.q) * row_size(q->format, 1), 0, NULL, NULL));
    storage_free(&t.stored[Q]); /* or it would be found changed */
    trial_finish(&t);
}
