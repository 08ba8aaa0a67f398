/* A built-in mask for benchmarks: each sequence is a row of causal documents of equal length. */
#ifndef CLI_DOCUMENTS_H
#define CLI_DOCUMENTS_H

#include "problem/mask_flags.h"

typedef struct document_flags {
    optional_int count;
    bool dense;
} document_flags;

extern const flag document_flag_table[];

/* Adds the documents, if any, to a problem whose extents are known. */
bool documents_apply(const document_flags *flags, const mask_flags *others, problem *work, scope *owner,
                     clattn_error *error);

/* The same problem with chunks for its documents, so that the host can count what they show. */
problem documents_as_chunks(const document_flags *flags, const problem *work);

#endif
