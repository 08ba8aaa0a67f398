/* A million tokens, which repeat with a short period. Under a window so do the results, but for the first
 * period and the last two. Four periods therefore tell the oracle everything. */
#include "device/cases.h"

#include "harness/checks.h"
#include "harness/generate.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { PERIOD = 61, SHORT = 4 * PERIOD, LONG = (1 << 20) / PERIOD * PERIOD + PERIOD };

static int short_row(int row) {
    return row < PERIOD ? row : row < LONG - 2 * PERIOD ? PERIOD + row % PERIOD : row - (LONG - SHORT);
}

static void repeat_first_period(tensor *t) {
    for (int row = PERIOD; row < t->rows; row++)
        tensor_copy_token(t, 0, row, t, 0, row % PERIOD);
}

static unsigned char *row_in(unsigned char *bytes, const storage *s, int rows, int head, int row) {
    return bytes + ((size_t)head * rows + row) * s->strides[2];
}

/* Rows that take no part are left as they are, so that their pages cost nothing. */
static unsigned char *lengthened(const storage *s, bool with_middle) {
    unsigned char *bytes = calloc((size_t)s->shape.heads * LONG, s->strides[2]);
    if (!bytes)
        fail_with("cannot allocate a million rows");
    for (int head = 0; head < s->shape.heads; head++)
        for (int row = 0; row < LONG; row++)
            if (with_middle || short_row(row) / PERIOD != 1)
                memcpy(row_in(bytes, s, LONG, head, row),
                       row_in(s->bytes + s->view.offset, s, SHORT, head, short_row(row)), s->strides[2]);
    return bytes;
}

/* Each element of the short output becomes the one, of all that stand for it, that is furthest off. */
static void keep_worst(trial *t, operand which, unsigned char *bytes) {
    const storage *s = &t->stored[which];
    const tensor *expected = result_tensor(&t->expected, which), *got = result_tensor(&t->got, which);
    memcpy(got->values, expected->values, tensor_count(got) * sizeof(double));
    for (int head = 0; head < got->heads; head++)
        for (int row = 0; row < LONG; row++) {
            double values[CLATTN_MAX_HEAD_DIM];
            row_load(s->format, row_in(bytes, s, LONG, head, row), got->columns, values);
            const double *wanted = tensor_row(expected, 0, head, short_row(row));
            double *worst = tensor_row(got, 0, head, short_row(row));
            for (int n = 0; n < got->columns; n++)
                if (isnan(values[n]) || fabs(values[n] - wanted[n]) > fabs(worst[n] - wanted[n]))
                    worst[n] = values[n];
        }
}

static void check_a_million(const layer *l, int q_len, mask_rules rules) {
    trial t = trial_new(l, 1, q_len, SHORT, 1);
    t.problem.rules = rules;
    tensor *inputs[] = {&t.problem.q, &t.problem.k, &t.problem.v, &t.problem.dout};
    for (int n = 0; n < COUNT(inputs); n++)
        repeat_first_period(inputs[n]);
    trial_place_all(&t, (placement){.on_host = true});
    trial_stage(&t);

    unsigned char *long_operands[FIRST_ARRAY] = {0};
    for (operand n = 0; n < FIRST_ARRAY; n++)
        if (t.stored[n].shape.rows == SHORT) {
            long_operands[n] = lengthened(&t.stored[n], q_len == SHORT);
            *trial_tensor(&t, n) = (clattn_tensor){.host = long_operands[n]};
        }
    t.args.q_len = q_len == SHORT ? LONG : q_len;
    t.args.kv_len = LONG;
    trial_run(&t);
    trial_collect(&t);
    for (operand n = 0; n < FIRST_ARRAY; n++) {
        if (long_operands[n] && t.stored[n].is_output)
            keep_worst(&t, n, long_operands[n]);
        free(long_operands[n]);
    }
    trial_compare(&t);
    trial_free(&t);
}

void a_million_keys(void **state) {
    check_a_million(*state, 3, (mask_rules){.window = PERIOD, .keep_first = 2});
}

void a_million_queries(void **state) {
    check_a_million(*state, SHORT, (mask_rules){.window = 20});
}
