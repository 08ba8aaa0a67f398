/* The check of the kernel that stores tokens in a cache. */
#include <stdlib.h>
#include <string.h>

#include "cl/shared/types.h"
#include "host/args/key_storage.h"
#include "host/check/first_use.h"
#include "host/check/noise.h"
#include "host/runtime/submit.h"

/* The new tokens are a sequence's last, and go once round its ring. */
enum { HEADS = 2, SLOTS = 3, LENGTH = 8, ROWS = HEADS * SLOTS };

typedef struct tokens {
    unsigned char given[ROWS * CLATTN_MAX_HEAD_DIM * sizeof(float)];
    unsigned char stored[ROWS * CLATTN_MAX_HEAD_DIM * sizeof(float)];
    unsigned char expected[ROWS * CLATTN_MAX_HEAD_DIM * sizeof(float)];
} tokens;

/* Every type holds these exactly, or far from a tie. So a device that divides inexactly gives the same bits.
 */
static void make_row(int dim, uint32_t *state, float *row) {
    for (int d = 0; d < dim; d++) {
        const int e = d % MAX_BLOCK_ELEMENTS, quarters = e == 0   ? -8
                                                         : e == 1 ? 7
                                                                  : (int)(4 * next_noise(state));
        row[d] = abs(quarters) == 4 ? 0 : (float)quarters / 4;
    }
}

static clattn_status prepare(tokens *t, clattn_type input, clattn_type type, int dim, uint32_t *state,
                             operand *given, operand *stored, clattn_error *error) {
    const tensor_shape from = shape_of(1, HEADS, SLOTS, dim, input),
                       to = shape_of(1, HEADS, SLOTS, dim, type);
    for (int n = 0; n < ROWS; n++) {
        float row[CLATTN_MAX_HEAD_DIM];
        make_row(dim, state, row);
        const int slot = n / SLOTS * SLOTS + (LENGTH + n) % SLOTS;
        TRY(clattn_from_floats(input, row, (size_t)dim, t->given + n * from.row_bytes, error));
        TRY(clattn_from_floats(type, row, (size_t)dim, t->expected + slot * to.row_bytes, error));
    }
    TRY(describe_tensor("new tokens", &(clattn_tensor){.host = t->given}, from, INPUT, given, error));
    return describe_tensor("the cache", &(clattn_tensor){.host = t->stored}, to, OUTPUT, stored, error);
}

static clattn_status append_and_compare(compiled_kernel *k, tokens *keys, tokens *values,
                                        clattn_error *error) {
    const layer *l = &k->layer;
    call c = {.args = {.batch = 1,
                       .heads = HEADS,
                       .kv_heads = HEADS,
                       .q_len = SLOTS,
                       .kv_len = LENGTH,
                       .k_scale = 1,
                       .v_scale = 1,
                       .rules = {.left = -1, .right = -1},
                       .ring_turn = divisor_of(SLOTS)}};
    operand *o = c.operands;
    uint32_t state = 1;
    TRY(prepare(keys, l->type, l->k_type, l->head_dim, &state, &o[OPERAND_NEW_K], &o[OPERAND_K], error));
    TRY(prepare(values, l->type, l->v_type, l->value_dim, &state, &o[OPERAND_NEW_V], &o[OPERAND_V], error));
    TRY(submit_from_host(k->device, launch_over_rows, k, &c, error));
    if (memcmp(keys->stored, keys->expected, sizeof keys->stored) != 0 ||
        memcmp(values->stored, values->expected, sizeof values->stored) != 0)
        return FAIL(error, CLATTN_WRONG_RESULT, "the tokens that it stores are not those that it was given");
    return CLATTN_OK;
}

clattn_status check_append(compiled_kernel *k, const kernel_set *beside, clattn_error *error) {
    (void)beside;
    tokens *both = calloc(2, sizeof *both);
    const clattn_status status = both ? append_and_compare(k, both, both + 1, error) : NO_MEMORY(error);
    free(both);
    return status;
}
