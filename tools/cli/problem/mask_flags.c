#include "problem/mask_flags.h"

const flag mask_flag_table[] = {
    {"--causal", NULL, "a query sees no key after its own position", SWITCH_AT(mask_flags, causal)},
    {"--align", "end|start", "the queries are the last tokens (default), or the first",
     CHOICE_AT(mask_flags, align, CLATTN_ALIGN_END)},
    {"--q-offset", "N", "moves every query N positions on",
     INT_AT(mask_flags, q_offset, INT32_MIN, INT32_MAX)},
    {"--window", "N", "sees N keys, its own included; implies --causal",
     INT_AT(mask_flags, window, 1, INT32_MAX)},
    {"--window-left", "N", "sees N positions back; -1 is unbounded",
     INT_AT(mask_flags, window_left, -1, INT32_MAX)},
    {"--window-right", "N", "sees N positions ahead; -1 is unbounded",
     INT_AT(mask_flags, window_right, -1, INT32_MAX)},
    {"--prefix", "LIST", "the first keys are exempt from order; implies --causal",
     LIST_AT(mask_flags, prefix, 0, INT32_MAX)},
    {"--keep-first", "N", "the first N keys are exempt from window and chunk",
     INT_AT(mask_flags, keep_first, 0, INT32_MAX)},
    {"--chunk", "N", "sees only its own block of N positions", INT_AT(mask_flags, chunk, 1, INT32_MAX)},
    {"--draft-steps", "N", "query i also sees key i of each of N last blocks; implies --causal",
     INT_AT(mask_flags, draft_steps, 0, CLATTN_MAX_LENGTH)},
    {"--q-lens", "LIST", "the queries in use: one number for all sequences, or one each",
     LIST_AT(mask_flags, q_lens, 0, CLATTN_MAX_LENGTH)},
    {"--kv-lens", "LIST", "the keys in use, without the padding",
     LIST_AT(mask_flags, kv_lens, 0, CLATTN_MAX_LENGTH)},
    {"--left-pad", "LIST", "unused slots before the first key",
     LIST_AT(mask_flags, left_pad, 0, CLATTN_MAX_LENGTH)},
    {0},
};

int32_t mask_flags_batch(const mask_flags *flags) {
    const int_list lists[] = {flags->prefix, flags->q_lens, flags->kv_lens, flags->left_pad};
    size_t batch = 1;
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        batch = lists[i].count > batch ? lists[i].count : batch;
    return (int32_t)batch;
}

static bool per_sequence(const char *name, int_list list, int32_t batch, clattn_array *array, scope *owner,
                         clattn_error *error) {
    if (list.count == 0 || list.count == (size_t)batch) {
        array->host = list.values;
        return true;
    }
    if (list.count != 1)
        return refuse(error, "%s: %zu numbers for a batch of %d; give one for all sequences, or one each",
                      name, list.count, batch);
    int32_t *values = scope_alloc(owner, (size_t)batch, sizeof *values, error);
    for (int32_t sequence = 0; values && sequence < batch; sequence++)
        values[sequence] = list.values[0];
    array->host = values;
    return values != NULL;
}

static bool apply_distances(const mask_flags *flags, clattn_args *args, scope *owner, clattn_error *error) {
    if (!flags->window_left.given && !flags->window_right.given)
        return true;
    if (flags->window.given)
        return refuse(error, "--window cannot be combined with --window-left or --window-right: "
                             "--window W means --causal --window-left W-1");
    clattn_distances *distances = scope_alloc(owner, 1, sizeof *distances, error);
    if (!distances)
        return false;
    *distances = (clattn_distances){int_or(flags->window_left, -1), int_or(flags->window_right, -1)};
    args->distances = distances;
    return true;
}

bool mask_flags_apply(const mask_flags *flags, problem *work, scope *owner, clattn_error *error) {
    clattn_args *args = &work->args;
    args->causal = flags->causal || flags->prefix.count > 0 || flags->draft_steps.given;
    args->align = (clattn_align)flags->align.value;
    args->q_offset = flags->q_offset.value;
    args->window = flags->window.value;
    args->keep_first = flags->keep_first.value;
    args->chunk = flags->chunk.value;
    args->draft_steps = flags->draft_steps.value;
    if (args->draft_steps > 0)
        work->layer.features |= CLATTN_WITH_DRAFTS;

    return apply_distances(flags, args, owner, error) &&
           per_sequence("--prefix", flags->prefix, args->batch, &args->prefixes, owner, error) &&
           per_sequence("--q-lens", flags->q_lens, args->batch, &args->q_lens, owner, error) &&
           per_sequence("--kv-lens", flags->kv_lens, args->batch, &args->kv_lens, owner, error) &&
           per_sequence("--left-pad", flags->left_pad, args->batch, &args->left_pad, owner, error);
}
