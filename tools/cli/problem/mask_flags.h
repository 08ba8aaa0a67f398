/* The flags of the structured masks, which every command with a mask shares. */
#ifndef CLI_MASK_FLAGS_H
#define CLI_MASK_FLAGS_H

#include "problem/problem.h"
#include "support/flags.h"

typedef struct mask_flags {
    bool causal;
    optional_int align, q_offset, window, window_left, window_right, keep_first, chunk, draft_steps;
    int_list prefix, q_lens, kv_lens, left_pad;
} mask_flags;

extern const flag mask_flag_table[];

/* The sequences that the longest list speaks of; at least 1. */
int32_t mask_flags_batch(const mask_flags *flags);

/* Sets the mask of a problem whose batch is known. */
bool mask_flags_apply(const mask_flags *flags, problem *work, scope *owner, clattn_error *error);

#endif
