/* The forward pass. */
#include "host/check/reference.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "host/check/reference_row.h"
#include "host/check/tally.h"

enum { OUT, LSE, WEIGHTS, RESULT_COUNT };

static double attend(head *x, int i, double out[CLATTN_MAX_HEAD_DIM]) {
    const double lse = weigh_row(x, i);
    memset(out, 0, CLATTN_MAX_HEAD_DIM * sizeof *out);
    for (int j = 0; j < x->key_count; j++) {
        const double weight = x->keys[j].weight * x->keys[j].gain * x->c->args.v_scale;
        for (int d = 0; weight != 0 && d < x->l->value_dim; d++)
            out[d] += weight * x->v[(ptrdiff_t)j * x->l->value_dim + d];
    }
    return lse;
}

/* Each lse is held to its own size. */
static void compare_lse(tally *worst, const head *x, int i, double expected) {
    tally own = {.name = "lse"};
    compare_row(&own, x->b, x->h, i, CLATTN_F32, query_row(x, OPERAND_LSE, i), &expected, 1);
    own.error /= fmax(own.magnitude, 1);
    own.magnitude = 1;
    *worst = own.error > worst->error ? own : *worst;
}

static void compare_weights(tally *t, const head *x, int i, double *expected) {
    const int slots = slot_count(&x->c->args);
    for (int slot = 0; slot < slots; slot++) {
        const int j = slot - x->seq.left_pad;
        expected[slot] = j >= 0 && j < x->key_count ? x->keys[j].weight * x->keys[j].gain : 0;
    }
    compare_row(t, x->b, x->h, i, x->l->type, row_on_host(&x->c->operands[OPERAND_WEIGHTS], x->b, x->h, i),
                expected, slots);
}

clattn_status compare_with_reference(const layer *l, const call *c, double *worst, clattn_error *error) {
    head x;
    double *weights = calloc((size_t)slot_count(&c->args) + 1, sizeof *weights);
    clattn_status status = open_head(l, c, &x, error);
    status = status == CLATTN_OK && !weights ? NO_MEMORY(error) : status;
    tally tallies[RESULT_COUNT] = {[OUT].name = "out", [WEIGHTS].name = "weights"};
    for (int64_t n = 0; status == CLATTN_OK && load_head(&x, n); n++) {
        for (int i = 0; i < x.seq.rows; i++) {
            double out[CLATTN_MAX_HEAD_DIM];
            const double lse = attend(&x, i, out);
            compare_row(&tallies[OUT], x.b, x.h, i, l->type, query_row(&x, OPERAND_OUT, i), out,
                        l->value_dim);
            if (has_operand(c, OPERAND_LSE))
                compare_lse(&tallies[LSE], &x, i, lse);
            if (has_operand(c, OPERAND_WEIGHTS))
                compare_weights(&tallies[WEIGHTS], &x, i, weights);
        }
    }
    close_head(&x);
    free(weights);
    return status == CLATTN_OK ? judge(l, tallies, RESULT_COUNT, 1, worst, error) : status;
}

clattn_status store_reference(const layer *l, const call *c, clattn_error *error) {
    head x;
    clattn_status status = open_head(l, c, &x, error);
    for (int64_t n = 0; status == CLATTN_OK && load_head(&x, n); n++) {
        for (int i = 0; status == CLATTN_OK && i < x.seq.rows; i++) {
            double out[CLATTN_MAX_HEAD_DIM];
            float rounded[CLATTN_MAX_HEAD_DIM];
            *(float *)query_row(&x, OPERAND_LSE, i) = (float)attend(&x, i, out);
            for (int d = 0; d < l->value_dim; d++)
                rounded[d] = (float)out[d];
            status = clattn_from_floats(l->type, rounded, (size_t)l->value_dim,
                                        (void *)query_row(&x, OPERAND_OUT, i), error);
        }
    }
    close_head(&x);
    return status;
}
