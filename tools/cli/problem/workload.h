/* Problems that need no files: extents and a mask from flags, and random numbers in the tensors. The
 * built-in problems of bench, demo and selftest are lines of these flags. */
#ifndef CLI_WORKLOAD_H
#define CLI_WORKLOAD_H

#include "problem/documents.h"
#include "problem/dropout.h"
#include "problem/mask_flags.h"
#include "problem/mask_fn.h"
#include "problem/placement.h"

typedef struct length_flags {
    optional_int tokens, queries, keys;
} length_flags;

typedef struct layer_flags {
    optional_int dtype, kv_dtype, compute_dtype, heads, kv_heads, dim, value_dim;
} layer_flags;

typedef struct workload {
    layer_flags layer;
    optional_int batch, layout;
    length_flags lengths;
    placement_flags placement;
    mask_flags mask;
    mask_fn_flags mask_fn;
    document_flags documents;
    bool backward;
    dropout_flags dropout;
} workload;

extern const flag length_flag_table[], layer_flag_table[], batch_flag_table[], backward_flag_table[];

/* The sections for a workload that lies `offset` bytes into a command's options. */
#define WORKLOAD_SECTIONS(offset)                                                                            \
    {layer_flag_table, (offset) + offsetof(workload, layer), "Problem"}, {batch_flag_table, (offset), NULL}, \
        {length_flag_table, (offset) + offsetof(workload, lengths), NULL},                                   \
        {placement_flag_table, (offset) + offsetof(workload, placement), "Storage"},                         \
        {mask_flag_table, (offset) + offsetof(workload, mask), "Mask"},                                      \
        {mask_fn_flag_table, (offset) + offsetof(workload, mask_fn), NULL},                                  \
        {document_flag_table, (offset) + offsetof(workload, documents), NULL},                               \
        {backward_flag_table, (offset), "Training"}, {                                                       \
        dropout_flag_table, (offset) + offsetof(workload, dropout), NULL                                     \
    }

extern const flag_section workload_sections[];

/* Sets the extents that the flags give, and leaves the others. */
void length_flags_apply(const length_flags *flags, clattn_args *args);

/* The extents from flags count the keys before any draft steps. This adds the steps' blocks to kv_len. */
bool add_draft_slots(const mask_flags *mask, clattn_args *args, clattn_error *error);

void layer_flags_apply(const layer_flags *flags, clattn_plan_options *layer);

/* Starts a problem with what takes no more time and memory than a list of its sequences. */
bool workload_outline(const workload *flags, problem *work, scope *owner, clattn_error *error);

/* Adds the rest but for the tensors: the masks that need memory, and the pages. */
bool workload_complete(const workload *flags, problem *work, scope *owner, clattn_error *error);

/* Both steps. */
bool workload_describe(const workload *flags, problem *work, scope *owner, clattn_error *error);

/* Adds random inputs, and the results that the features call for, full of NaN. */
bool workload_fill(const workload *flags, problem *work, scope *owner, clattn_error *error);

#endif
