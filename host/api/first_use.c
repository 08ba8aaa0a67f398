/* The check that a kernel gets before a plan trusts it on a device. */
#include <stdlib.h>
#include <string.h>

#include <clattn/inspect.h>

#include "host/api/plan.h"
#include "host/core/noise.h"
#include "host/core/reference.h"

enum { HEADS = 2, LEFT_PAD = 3, KEEP_FIRST = 2, GAP = 2, TAIL = 3 };

static size_t elements_of(int heads, int rows, int columns) {
    return (size_t)heads * (size_t)rows * (size_t)columns;
}

static void *noise(clattn_type type, size_t count, uint32_t *state) {
    void *elements = malloc(clattn_type_bytes(type, count));
    if (elements)
        fill_with_noise(type, elements, count, state);
    return elements;
}

static clattn_status differentiate_and_compare(clattn_plan *plan, const clattn_args *args,
                                               void *const *arrays, clattn_error *error) {
    float dsinks[HEADS];
    const clattn_gradients gradients = {.size = sizeof gradients,
                                        .dout.host = arrays[OPERAND_DOUT],
                                        .dlse.host = arrays[OPERAND_DLSE],
                                        .dq.host = arrays[OPERAND_DQ],
                                        .dk.host = arrays[OPERAND_DK],
                                        .dv.host = arrays[OPERAND_DV],
                                        .dsinks.host = args->sinks.host ? dsinks : NULL};
    call c;
    TRY(describe_call(&plan->layer, args, &c, error));
    TRY(store_reference(&plan->layer, &c, error));
    TRY(clattn_backward_host(plan, args, &gradients, error));
    return clattn_check_gradients(plan, args, &gradients, NULL, error);
}

static clattn_status run_and_compare(clattn_plan *plan, const clattn_args *args, void *const *arrays,
                                     clattn_error *error) {
    if (plan->family->differentiates)
        return differentiate_and_compare(plan, args, arrays, error);
    TRY(clattn_forward_host(plan, args, error));
    return clattn_check_result(plan, args, NULL, error);
}

/* Any keys will do: the pages are the two halves of K and V, the wrong way round. */
static clattn_status check_storage(clattn_plan *plan, clattn_args args, void *const *arrays,
                                   clattn_error *error) {
    const int32_t pages[] = {1, 0, 1};
    if (plan->layer.features & CLATTN_WITH_PAGES) {
        args.page_table.host = pages;
        args.page_size = args.kv_len / 2;
        args.page_count = 2;
    } else if (plan->layer.features & CLATTN_WITH_RING) {
        args.ring_slots = args.kv_len - 1;
    }
    return run_and_compare(plan, &args, arrays, error);
}

/* Set bits are NaN in every type. */
static void poison_slots(const layer *l, void *const *arrays, int first, int count) {
    memset((char *)arrays[OPERAND_K] + clattn_type_bytes(l->k_type, elements_of(1, first, l->head_dim)), 0xff,
           clattn_type_bytes(l->k_type, elements_of(1, count, l->head_dim)));
    memset((char *)arrays[OPERAND_V] + clattn_type_bytes(l->v_type, elements_of(1, first, l->value_dim)),
           0xff, clattn_type_bytes(l->v_type, elements_of(1, count, l->value_dim)));
}

/* `args` has the extents, the window, Q, K, V and the outputs. */
static clattn_status check_with_features(clattn_plan *plan, clattn_args args, void *const *arrays,
                                         clattn_error *error) {
    const float slopes[HEADS] = {1.0F / 64, 1.0F / 256}, sinks[HEADS] = {1, -1};
    const uint32_t features = plan->layer.features;
    /* A run of its own, since the dense rules bypass the code for structured masks. */
    if (features & (CLATTN_WITH_MASK | CLATTN_WITH_BIAS | CLATTN_WITH_PAGES | CLATTN_WITH_RING))
        TRY(check_storage(plan, args, arrays, error));

    const int32_t left_pad = LEFT_PAD, kv_len = args.kv_len - LEFT_PAD - TAIL;
    args.left_pad.host = &left_pad;
    args.kv_lens.host = &kv_len;
    poison_slots(&plan->layer, arrays, 0, LEFT_PAD);
    poison_slots(&plan->layer, arrays, LEFT_PAD + KEEP_FIRST, GAP);
    poison_slots(&plan->layer, arrays, LEFT_PAD + kv_len, TAIL);

    unsigned char *mask = arrays[OPERAND_MASK];
    for (size_t n = 0; n < elements_of(HEADS, args.q_len, args.kv_len); n++)
        mask[n] = n % 7 != 0;
    args.sinks.host = sinks;
    args.softcap = features & CLATTN_WITH_SOFTCAP ? 5 : 0;
    args.alibi.host = features & CLATTN_WITH_ALIBI ? slopes : NULL;
    args.bias.host = features & CLATTN_WITH_BIAS ? arrays[OPERAND_BIAS] : NULL;
    args.mask.host = features & CLATTN_WITH_MASK ? mask : NULL;
    args.dropout = features & CLATTN_WITH_DROPOUT ? 0.25F : 0;
    args.seed = UINT64_C(0x123456789);
    return run_and_compare(plan, &args, arrays, error);
}

/* Two tiles of queries, the second ragged, each over kept keys, an edge, a full tile and another edge. The
 * head counts are arguments of the kernel, so the check can use its own. */
clattn_status check_at_first_use(clattn_plan *plan, clattn_error *error) {
    layer *l = &plan->layer;
    const layer wanted = *l;
    l->heads = HEADS;
    l->kv_heads = 1;
    l->mask_fn = NULL; /* it needs the caller's aux */
    const int rows = plan->recipe.tiles.size[TILE_ROWS],
              keys = (int)greater(plan->recipe.tiles.size[TILE_KEYS], 4);
    /* A decode kernel's cache is long enough to be split. */
    const int q_len = plan->recipe.few ? 3 : rows + 5,
              window = (plan->recipe.few ? plan->recipe.tiles.size[TILE_SPLIT] : rows) + 2 * keys;
    const int kv_len = q_len + window + LEFT_PAD + KEEP_FIRST + GAP + TAIL;
    const size_t pairs = elements_of(HEADS, q_len, kv_len);

    uint32_t state = 1;
    void *arrays[TENSOR_COUNT] = {
        [OPERAND_Q] = noise(l->type, elements_of(HEADS, q_len, l->head_dim), &state),
        [OPERAND_K] = noise(l->k_type, elements_of(1, kv_len, l->head_dim), &state),
        [OPERAND_V] = noise(l->v_type, elements_of(1, kv_len, l->value_dim), &state),
        [OPERAND_OUT] = noise(l->type, elements_of(HEADS, q_len, l->value_dim), &state),
        [OPERAND_LSE] = noise(CLATTN_F32, elements_of(HEADS, q_len, 1), &state),
        [OPERAND_MASK] = malloc(pairs),
        [OPERAND_BIAS] = noise(l->bias_type, pairs, &state),
        [OPERAND_DOUT] = noise(l->type, elements_of(HEADS, q_len, l->value_dim), &state),
        [OPERAND_DLSE] = noise(CLATTN_F32, elements_of(HEADS, q_len, 1), &state),
        [OPERAND_DQ] = noise(l->type, elements_of(HEADS, q_len, l->head_dim), &state),
        [OPERAND_DK] = noise(l->k_type, elements_of(1, kv_len, l->head_dim), &state),
        [OPERAND_DV] = noise(l->v_type, elements_of(1, kv_len, l->value_dim), &state),
    };
    const clattn_args args = {.size = sizeof args,
                              .batch = 1,
                              .q_len = q_len,
                              .kv_len = kv_len,
                              .q.host = arrays[OPERAND_Q],
                              .k.host = arrays[OPERAND_K],
                              .v.host = arrays[OPERAND_V],
                              .out.host = arrays[OPERAND_OUT],
                              .lse.host = arrays[OPERAND_LSE],
                              .window = window,
                              .keep_first = KEEP_FIRST};
    bool allocated = true;
    for (int n = 0; n < TENSOR_COUNT; n++)
        allocated &= arrays[n] != NULL;
    const clattn_status status =
        allocated ? check_with_features(plan, args, arrays, error) : NO_MEMORY(error);
    for (int n = 0; n < TENSOR_COUNT; n++)
        free(arrays[n]);
    *l = wanted;
    return status;
}
