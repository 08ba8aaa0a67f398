#include "problem/workload.h"

#include "problem/random.h"
#include "problem/sequences.h"

const flag layer_flag_table[] = {
    {"--dtype", TYPE_CHOICES, "how the tensors are stored", CHOICE_AT(layer_flags, dtype, CLATTN_F32)},
    {"--kv-dtype", KV_TYPE_CHOICES, "the same for K and V; default --dtype",
     CHOICE_AT(layer_flags, kv_dtype, CLATTN_F32)},
    {"--compute-dtype", COMPUTE_TYPE_CHOICES, COMPUTE_TYPE_HELP,
     CHOICE_AT(layer_flags, compute_dtype, CLATTN_F32)},
    {"--heads", "N", "query heads; default 8", INT_AT(layer_flags, heads, 1, CLATTN_MAX_LENGTH)},
    {"--kv-heads", "N", "key and value heads; default --heads",
     INT_AT(layer_flags, kv_heads, 1, CLATTN_MAX_LENGTH)},
    {"--dim", "N", "head size of Q and K", INT_AT(layer_flags, dim, 1, CLATTN_MAX_HEAD_DIM)},
    {"--value-dim", "N", "head size of V; default --dim",
     INT_AT(layer_flags, value_dim, 1, CLATTN_MAX_HEAD_DIM)},
    {0},
};

const flag batch_flag_table[] = {
    {"--batch", "N", "sequences; default 1, or as many as a list has",
     INT_AT(workload, batch, 1, MAX_LIST_LENGTH)},
    {"--layout", LAYOUT_CHOICES, "heads before tokens (default), or after",
     CHOICE_AT(workload, layout, CLATTN_BHSD)},
    {0},
};

const flag length_flag_table[] = {
    {"--tokens", "N", "as many queries as keys", INT_AT(length_flags, tokens, 1, CLATTN_MAX_LENGTH)},
    {"--queries", "N", "default --tokens", INT_AT(length_flags, queries, 1, CLATTN_MAX_LENGTH)},
    {"--keys", "N", "default --tokens", INT_AT(length_flags, keys, 1, CLATTN_MAX_LENGTH)},
    {0},
};

const flag backward_flag_table[] = {
    {"--backward", NULL, "the backward pass as well as the forward one", SWITCH_AT(workload, backward)},
    {0},
};

const flag_section workload_sections[] = {WORKLOAD_SECTIONS(0), {0}};

void length_flags_apply(const length_flags *flags, clattn_args *args) {
    args->q_len = int_or(flags->queries, int_or(flags->tokens, args->q_len));
    args->kv_len = int_or(flags->keys, int_or(flags->tokens, args->kv_len));
}

bool add_draft_slots(const mask_flags *mask, clattn_args *args, clattn_error *error) {
    const int64_t slots = args->kv_len + (int64_t)mask->draft_steps.value * args->q_len;
    if (slots > CLATTN_MAX_LENGTH)
        return refuse(error, "--draft-steps: with the steps' blocks there are more than %d keys",
                      CLATTN_MAX_LENGTH);
    args->kv_len = (int32_t)slots;
    return true;
}

void layer_flags_apply(const layer_flags *flags, clattn_plan_options *layer) {
    layer->type = (clattn_type)int_or(flags->dtype, CLATTN_F32);
    layer->k_type = layer->v_type = (clattn_type)int_or(flags->kv_dtype, (int32_t)layer->type);
    layer->compute_type = (clattn_type)int_or(flags->compute_dtype, CLATTN_TYPE_DEFAULT);
    layer->heads = int_or(flags->heads, 8);
    layer->kv_heads = int_or(flags->kv_heads, layer->heads);
    layer->head_dim = int_or(flags->dim, 128);
    layer->value_dim = int_or(flags->value_dim, layer->head_dim);
}

bool workload_outline(const workload *flags, problem *work, scope *owner, clattn_error *error) {
    *work = problem_empty();
    layer_flags_apply(&flags->layer, &work->layer);
    work->args.batch = int_or(flags->batch, mask_flags_batch(&flags->mask));
    work->args.q_len = work->args.kv_len = 2048;
    length_flags_apply(&flags->lengths, &work->args);

    mask_flags mask = flags->mask;
    if (flags->placement.packed && !mask.kv_lens.count && !flags->lengths.keys.given &&
        !flags->lengths.tokens.given)
        mask.kv_lens = mask.q_lens;
    return problem_check_blocks(work, error) && add_draft_slots(&mask, &work->args, error) &&
           dropout_apply(&flags->dropout, work, error) && mask_flags_apply(&mask, work, owner, error) &&
           placement_apply(&flags->placement, work, owner, error) &&
           (!flags->backward || problem_add_backward(work, "--backward", error));
}

bool workload_complete(const workload *flags, problem *work, scope *owner, clattn_error *error) {
    return mask_fn_apply(&flags->mask_fn, work, owner, error) &&
           documents_apply(&flags->documents, &flags->mask, work, owner, error) &&
           (!work->args.page_size || placement_add_pages(work, owner, error)) &&
           sequences_check(&work->args, error);
}

bool workload_describe(const workload *flags, problem *work, scope *owner, clattn_error *error) {
    return workload_outline(flags, work, owner, error) && workload_complete(flags, work, owner, error);
}

bool workload_fill(const workload *flags, problem *work, scope *owner, clattn_error *error) {
    const clattn_layout padded = (clattn_layout)flags->layout.value;
    const clattn_layout queries = work->args.cu_q.host ? CLATTN_BSHD : padded;
    const clattn_layout keys = work->args.cu_kv.host ? CLATTN_BSHD : padded;
    if (!add_random_tensor(work, TENSOR_Q, queries, owner, error) ||
        !add_random_tensor(work, TENSOR_K, keys, owner, error) ||
        !add_random_tensor(work, TENSOR_V, keys, owner, error) ||
        (problem_has(work, TENSOR_DOUT) && !add_random_tensor(work, TENSOR_DOUT, queries, owner, error)))
        return false;
    for (size_t i = 0; i < RESULT_COUNT; i++) {
        const tensor_id id = result_tensors[i];
        if (problem_has(work, id) && !add_nan_tensor(work, id, problem_result_layout(work, id), owner, error))
            return false;
    }
    return true;
}
