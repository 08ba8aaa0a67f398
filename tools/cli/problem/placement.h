/* Moves the sequences of a problem without files to where an engine would keep them. */
#ifndef CLI_PLACEMENT_H
#define CLI_PLACEMENT_H

#include "problem/problem.h"
#include "support/flags.h"

typedef struct placement_flags {
    bool packed;
    optional_int page_size, ring_slots;
} placement_flags;

extern const flag placement_flag_table[];

static inline bool placement_is_padded(const placement_flags *flags) {
    return !flags->packed && !flags->page_size.given && !flags->ring_slots.given;
}

/* For a padded problem that has its mask, and no tensors yet. */
bool placement_apply(const placement_flags *flags, problem *work, scope *owner, clattn_error *error);

#endif
