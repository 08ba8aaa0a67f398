#include "host/check/first_use.h"

#include <stdlib.h>
#include <string.h>

#include "cl/shared/workspace.h"
#include "host/args/describe.h"
#include "host/check/noise.h"
#include "host/check/reference.h"
#include "host/ops/backward.h"
#include "host/ops/forward.h"
#include "host/runtime/submit.h"

enum { HEADS = 2, LEFT_PAD = 3, KEEP_FIRST = 2, GAP = 2, TAIL = 3 };
/* For the runs that are about addresses and need no full tile. The reference is slow. */
enum { FEW_QUERIES = 3, SHORT_WINDOW = 9, DRAFT_STEPS = 2 };

/* `args` has the extents, a window, Q, K, V, out and lse. `arrays` has the tensors that the checks need. */
typedef clattn_status (*check_fn)(kernel_set *set, clattn_args args, void *const *arrays,
                                  clattn_error *error);

static size_t elements_of(int heads, int rows, int columns) {
    return (size_t)heads * (size_t)rows * (size_t)columns;
}

static void *noise(clattn_type type, size_t count, uint32_t *state) {
    void *elements = malloc(clattn_type_bytes(type, count));
    if (elements)
        fill_with_noise(type, elements, count, state);
    return elements;
}

/* Q and K get values that any compute type holds. Rounding them would move a score by a share of its size,
 * which is no fault of a kernel. */
static void *score_noise(const layer *l, clattn_type type, size_t count, uint32_t *state) {
    char *elements = noise(type, count, state);
    for (size_t n = 0; elements && l->compute_type && !IS_QUANTISED(type) && n < count; n++) {
        const float exact = (float)(int)(element_at(type, elements, n) * 64) / 64;
        (void)clattn_from_floats(type, &exact, 1, elements + clattn_type_bytes(type, n), NULL);
    }
    return elements;
}

/* The head counts are arguments of the kernels, so a check can use its own. */
static clattn_status check_on_noise(kernel_set set, int q_len, int window, check_fn check,
                                    clattn_error *error) {
    layer *l = &set.layer;
    l->heads = HEADS;
    l->kv_heads = 1;
    l->mask_fn = NULL; /* it needs the caller's aux */
    /* Every plan that builds this kernel shares the verdict, so only what the kernel really rounds to counts.
     */
    if (l->compute_type)
        l->compute_type = (set.forward ? set.forward : set.backward)->recipe.compute_type;
    const int kv_len = q_len + window + LEFT_PAD + KEEP_FIRST + GAP + TAIL;
    const size_t pairs = elements_of(HEADS, q_len, kv_len), rows = elements_of(HEADS, q_len, 1);

    uint32_t state = 1;
    void *arrays[TENSOR_COUNT] = {
        [OPERAND_Q] = score_noise(l, l->type, rows * (size_t)l->head_dim, &state),
        [OPERAND_K] = score_noise(l, l->k_type, elements_of(1, kv_len, l->head_dim), &state),
        [OPERAND_V] = noise(l->v_type, elements_of(1, kv_len, l->value_dim), &state),
        [OPERAND_OUT] = noise(l->type, rows * (size_t)l->value_dim, &state),
        [OPERAND_LSE] = noise(CLATTN_F32, rows, &state),
        [OPERAND_MASK] = malloc(pairs),
        [OPERAND_BIAS] = noise(l->bias_type, pairs, &state),
        [OPERAND_DOUT] = noise(l->type, rows * (size_t)l->value_dim, &state),
        [OPERAND_DLSE] = noise(CLATTN_F32, rows, &state),
        [OPERAND_DQ] = noise(l->type, rows * (size_t)l->head_dim, &state),
        [OPERAND_DK] = noise(l->k_type, elements_of(1, kv_len, l->head_dim), &state),
        [OPERAND_DV] = noise(l->v_type, elements_of(1, kv_len, l->value_dim), &state),
        [OPERAND_DBIAS] = calloc(1, clattn_type_bytes(l->bias_type, pairs)),
        [OPERAND_WEIGHTS] = calloc(1, clattn_type_bytes(l->type, pairs)),
        [OPERAND_OUT_B] = calloc(rows, clattn_type_bytes(l->type, (size_t)l->value_dim)),
        [OPERAND_LSE_B] = calloc(rows, sizeof(float)),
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
    const signature unused =
        0 PAIRS_TENSORS(OPERAND_BIT) APPEND_TENSORS(OPERAND_BIT) OPERAND_BIT(OUT_A) OPERAND_BIT(LSE_A);
    bool allocated = true;
    for (int n = 0; n < TENSOR_COUNT; n++)
        allocated &= arrays[n] || unused >> n & 1;
    const clattn_status status = allocated ? check(&set, args, arrays, error) : NO_MEMORY(error);
    for (int n = 0; n < TENSOR_COUNT; n++)
        free(arrays[n]);
    return status;
}

static clattn_status attend_on_host(const kernel_set *set, const clattn_args *args, clattn_error *error) {
    call c;
    TRY(describe_call(&set->layer, args, &c, error));
    return store_reference(&set->layer, &c, error);
}

static clattn_status compare_results(const kernel_set *set, const clattn_args *args, clattn_error *error) {
    call c;
    TRY(describe_call(&set->layer, args, &c, error));
    return compare_with_reference(&set->layer, &c, NULL, error);
}

static clattn_status differentiate_and_compare(kernel_set *set, const clattn_args *args, void *const *arrays,
                                               clattn_error *error) {
    float dsinks[HEADS];
    const clattn_tensor summed_over_heads = {
        .host = arrays[OPERAND_DBIAS],
        .layout = CLATTN_STRIDED,
        .row_stride = clattn_type_bytes(set->layer.bias_type, (size_t)args->kv_len)};
    const clattn_gradients gradients = {.size = sizeof gradients,
                                        .dout.host = arrays[OPERAND_DOUT],
                                        .dlse.host = arrays[OPERAND_DLSE],
                                        .dq.host = arrays[OPERAND_DQ],
                                        .dk.host = arrays[OPERAND_DK],
                                        .dv.host = arrays[OPERAND_DV],
                                        .dsinks.host = args->sinks.host ? dsinks : NULL,
                                        .dbias = set->dbias ? summed_over_heads : (clattn_tensor){0}};
    TRY(attend_on_host(set, args, error));
    TRY(run_backward_from_host(set, args, &gradients, error));
    call c;
    TRY(describe_backward(&set->layer, args, &gradients, &c, error));
    return compare_gradients(&set->layer, &c, NULL, error);
}

static clattn_status run_and_compare(kernel_set *set, clattn_args args, void *const *arrays,
                                     clattn_error *error) {
    if (!set->forward)
        return differentiate_and_compare(set, &args, arrays, error);
    TRY(run_forward_from_host(set, &args, error));
    return compare_results(set, &args, error);
}

/* Any keys will do: the pages are the two halves of K and V, the wrong way round. */
static clattn_status check_pages(kernel_set *set, clattn_args args, void *const *arrays,
                                 clattn_error *error) {
    const int32_t pages[] = {1, 0, 1};
    args.page_table.host = pages;
    args.page_size = args.kv_len / 2;
    args.page_count = 2;
    return run_and_compare(set, args, arrays, error);
}

static clattn_status check_ring(kernel_set *set, clattn_args args, void *const *arrays, clattn_error *error) {
    args.ring_slots = args.kv_len - 1;
    return run_and_compare(set, args, arrays, error);
}

/* A sequence of one query, and one of all the others. */
static clattn_status check_packed(kernel_set *set, clattn_args args, void *const *arrays,
                                  clattn_error *error) {
    const int32_t cu_q[] = {0, 1, args.q_len}, cu_kv[] = {0, LEFT_PAD, args.kv_len};
    args.batch = 2;
    args.cu_q.host = cu_q;
    args.cu_kv.host = cu_kv;
    args.q_tokens = args.q_len;
    args.kv_tokens = args.kv_len;
    args.window = SHORT_WINDOW;
    return run_and_compare(set, args, arrays, error);
}

/* Set bits are NaN in every type. */
static void poison_slots(const layer *l, void *const *arrays, int first, int count) {
    memset((char *)arrays[OPERAND_K] + clattn_type_bytes(l->k_type, elements_of(1, first, l->head_dim)), 0xff,
           clattn_type_bytes(l->k_type, elements_of(1, count, l->head_dim)));
    memset((char *)arrays[OPERAND_V] + clattn_type_bytes(l->v_type, elements_of(1, first, l->value_dim)),
           0xff, clattn_type_bytes(l->v_type, elements_of(1, count, l->value_dim)));
}

static clattn_status check_scores(kernel_set *set, clattn_args args, void *const *arrays,
                                  clattn_error *error) {
    const float slopes[HEADS] = {1.0F / 64, 1.0F / 256}, sinks[HEADS] = {1, -1},
                bias_scales[HEADS] = {0.5F, 1.5F};
    const uint32_t features = set->layer.features;
    unsigned char *mask = arrays[OPERAND_MASK];
    for (size_t n = 0; n < elements_of(HEADS, args.q_len, args.kv_len); n++)
        mask[n] = n % 7 != 0;
    args.sinks.host = sinks;
    args.softcap = features & CLATTN_WITH_SOFTCAP ? 5 : 0;
    args.alibi.host = features & CLATTN_WITH_ALIBI ? slopes : NULL;
    args.bias.host = features & CLATTN_WITH_BIAS ? arrays[OPERAND_BIAS] : NULL;
    args.bias_scales.host = args.bias.host && features & CLATTN_WITH_BIAS_SCALES ? bias_scales : NULL;
    args.k_scale = set->layer.k_type == CLATTN_F8_E4M3 ? 0.75F : 1;
    args.v_scale = set->layer.v_type == CLATTN_F8_E4M3 ? 1.5F : 1;
    args.mask.host = features & CLATTN_WITH_MASK ? mask : NULL;
    args.dropout = features & CLATTN_WITH_DROPOUT ? 0.25F : 0;
    args.seed = UINT64_C(0x123456789);
    return run_and_compare(set, args, arrays, error);
}

/* It spoils the keys for any later run. */
static clattn_status check_padded(kernel_set *set, clattn_args args, void *const *arrays,
                                  clattn_error *error) {
    const int32_t left_pad = LEFT_PAD, kv_len = args.kv_len - LEFT_PAD - TAIL;
    args.left_pad.host = &left_pad;
    args.kv_lens.host = &kv_len;
    poison_slots(&set->layer, arrays, 0, LEFT_PAD);
    poison_slots(&set->layer, arrays, LEFT_PAD + KEEP_FIRST, GAP);
    poison_slots(&set->layer, arrays, LEFT_PAD + kv_len, TAIL);
    return check_scores(set, args, arrays, error);
}

static clattn_status check_with_drafts(kernel_set *set, clattn_args args, void *const *arrays,
                                       clattn_error *error) {
    args.q_len = FEW_QUERIES;
    args.draft_steps = set->layer.features & CLATTN_WITH_DRAFTS ? DRAFT_STEPS : 0;
    return check_scores(set, args, arrays, error);
}

static clattn_status check_every_storage(kernel_set *set, clattn_args args, void *const *arrays,
                                         clattn_error *error) {
    const uint32_t features = set->layer.features;
    clattn_args brief = args;
    brief.q_len = FEW_QUERIES;
    /* One long run goes without the dense rules, which bypass the code for structured masks. */
    if (features & CLATTN_WITH_PAGES)
        TRY(check_pages(set, args, arrays, error));
    if (features & CLATTN_WITH_RING)
        TRY(check_ring(set, features & CLATTN_WITH_PAGES ? brief : args, arrays, error));
    if (!(features & (CLATTN_WITH_PAGES | CLATTN_WITH_RING)) &&
        features & (CLATTN_WITH_MASK | CLATTN_WITH_BIAS))
        TRY(run_and_compare(set, args, arrays, error));
    TRY(check_packed(set, args, arrays, error));
    if (set->backward && set->backward->entries[KERNEL_DRAFT_GRADIENTS])
        TRY(check_with_drafts(set, args, arrays, error));
    return check_padded(set, args, arrays, error);
}

/* Legs far shorter than the device needs. Forward, one of them ends just as the accumulator is first parked.
 */
static clattn_status check_legs(compiled_kernel *k, clattn_error *error) {
    enum { LEG_KEYS = 64, PAST_PARKING = 260 };
    recipe *r = &k->recipe;
    const int keys = (int)greater(r->tiles.size[TILE_KEYS], 1);
    const bool forward = !k->family->differentiates;
    r->leg_tiles = forward ? DIVIDE_UP(LEG_KEYS, keys) : 1;
    const clattn_status status =
        check_on_noise(kernel_alone(k), FEW_QUERIES, forward ? PAST_PARKING : keys, run_and_compare, error);
    r->leg_tiles = 0;
    return status;
}

/* Two tiles of queries, the second ragged, each over kept keys, an edge, a full tile and another edge. A
 * decode kernel's cache is long enough for split-KV. */
clattn_status check_attention(compiled_kernel *k, const kernel_set *beside, clattn_error *error) {
    (void)beside;
    const int *size = k->recipe.tiles.size, keys = (int)greater(size[TILE_KEYS], 4);
    const bool decodes = k->recipe.few;
    if (k->recipe.pause_quads)
        TRY(check_legs(k, error));
    /* Few queries reach only the first rows of such a tile. */
    if (k->recipe.packs_queries)
        TRY(check_on_noise(kernel_alone(k), size[TILE_ROWS] / HEADS + FEW_QUERIES, keys, check_scores,
                           error));
    return check_on_noise(kernel_alone(k), decodes ? FEW_QUERIES : size[TILE_ROWS] + 5,
                          size[decodes ? TILE_SPLIT : TILE_ROWS] + 2 * keys, check_every_storage, error);
}

/* The host attends to the keys in two parts. The first query sees none of the second. */
static clattn_status merge_and_compare(kernel_set *set, clattn_args args, void *const *arrays,
                                       clattn_error *error) {
    const int32_t middle = args.kv_len - args.q_len + 1;
    args.window = args.keep_first = 0;
    args.causal = true;
    clattn_args first = args, second = args;
    first.kv_len = middle;
    first.q_offset = args.kv_len - middle;
    first.out.host = arrays[OPERAND_DOUT];
    first.lse.host = arrays[OPERAND_DLSE];
    second.left_pad.host = &middle;
    second.out.host = arrays[OPERAND_OUT_B];
    second.lse.host = arrays[OPERAND_LSE_B];
    TRY(attend_on_host(set, &first, error));
    TRY(attend_on_host(set, &second, error));
    const clattn_merge_args parts = {.size = sizeof parts,
                                     .batch = 1,
                                     .q_len = args.q_len,
                                     .out_a = first.out,
                                     .lse_a = first.lse,
                                     .out_b = second.out,
                                     .lse_b = second.lse,
                                     .out = args.out,
                                     .lse = args.lse};
    call c;
    TRY(describe_merge(&set->layer, &parts, &c, error));
    TRY(submit_from_host(set->device, launch_over_rows, set->merge, &c, error));
    return compare_results(set, &args, error);
}

clattn_status check_merge(compiled_kernel *k, const kernel_set *beside, clattn_error *error) {
    kernel_set set = *beside;
    set.merge = k;
    return check_on_noise(set, SHORT_WINDOW, SHORT_WINDOW, merge_and_compare, error);
}

clattn_status check_drafts(compiled_kernel *k, const kernel_set *beside, clattn_error *error) {
    kernel_set set = *beside;
    set.drafts = k;
    return check_on_noise(set, FEW_QUERIES, SHORT_WINDOW, check_with_drafts, error);
}

static clattn_status check_with_weights(kernel_set *set, clattn_args args, void *const *arrays,
                                        clattn_error *error) {
    args.weights.host = arrays[OPERAND_WEIGHTS];
    return check_with_drafts(set, args, arrays, error);
}

/* A row has more keys than a work-group has work-items. */
clattn_status check_weights(compiled_kernel *k, const kernel_set *beside, clattn_error *error) {
    kernel_set set = *beside;
    set.weights = k;
    return check_on_noise(set, FEW_QUERIES, k->recipe.items + SHORT_WINDOW, check_with_weights, error);
}

clattn_status check_dbias(compiled_kernel *k, const kernel_set *beside, clattn_error *error) {
    kernel_set set = kernel_alone(beside->backward);
    set.dbias = k;
    return check_on_noise(set, FEW_QUERIES, DBIAS_COLUMNS + SHORT_WINDOW, check_with_drafts, error);
}
