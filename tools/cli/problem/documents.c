#include "problem/documents.h"

const flag document_flag_table[] = {
    {"--documents", "N", "N causal documents in each sequence, kept apart by a mask_fn",
     INT_AT(document_flags, count, 1, CLATTN_MAX_LENGTH)},
    {"--dense", NULL, "keeps them apart by a dense mask", SWITCH_AT(document_flags, dense)},
    {0},
};

static int32_t document_length(const document_flags *flags, const clattn_args *args) {
    return (args->kv_len + (flags->count.value - 1)) / flags->count.value;
}

static bool add_mask_fn(int32_t length, problem *work, scope *owner, clattn_error *error) {
    int32_t *documents = scope_alloc(owner, (size_t)work->args.kv_len, sizeof *documents, error);
    for (int32_t key = 0; documents && key < work->args.kv_len; key++)
        documents[key] = key / length;
    work->layer.mask_fn = "aux[p] == aux[j]";
    work->args.aux.host = documents;
    work->args.aux_length = work->args.kv_len;
    return documents != NULL;
}

/* One matrix serves all sequences and heads. */
static bool add_dense_mask(int32_t length, problem *work, scope *owner, clattn_error *error) {
    const int32_t queries = work->args.q_len, keys = work->args.kv_len;
    bool *mask = scope_alloc(owner, (size_t)queries, (size_t)keys, error);
    if (!mask)
        return blame(error, "--dense");
    for (int32_t query = 0; query < queries; query++) {
        const int32_t position = query + keys - queries;
        for (int32_t key = position / length * length; position >= 0 && key <= position; key++)
            mask[(size_t)query * (size_t)keys + (size_t)key] = true;
    }
    work->layer.features |= CLATTN_WITH_MASK;
    work->args.mask = (clattn_tensor){.host = mask, .layout = CLATTN_STRIDED, .row_stride = (uint64_t)keys};
    return true;
}

bool documents_apply(const document_flags *flags, const mask_flags *others, problem *work, scope *owner,
                     clattn_error *error) {
    if (!flags->count.given)
        return !flags->dense || refuse(error, "--dense needs --documents");
    mask_flags besides_causal = *others;
    besides_causal.causal = false;
    const flag_section sections[] = {{mask_flag_table, 0, NULL}, {0}};
    const char *clash =
        work->layer.mask_fn ? "--mask-fn" : flags_spell(sections, &besides_causal, owner, error);
    if (!clash)
        return false;
    if (clash[0])
        return refuse(error, "--documents is a whole mask, and cannot be combined with %s", clash);

    work->args.causal = true;
    const int32_t length = document_length(flags, &work->args);
    return flags->dense ? add_dense_mask(length, work, owner, error)
                        : add_mask_fn(length, work, owner, error);
}

problem documents_as_chunks(const document_flags *flags, const problem *work) {
    problem chunked = *work;
    if (flags->count.given) {
        chunked.args.chunk = document_length(flags, &work->args);
        chunked.args.mask = (clattn_tensor){0};
        chunked.layer.mask_fn = NULL;
    }
    return chunked;
}
