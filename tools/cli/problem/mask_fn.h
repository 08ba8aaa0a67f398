/* The flags of a programmable mask. */
#ifndef CLI_MASK_FN_H
#define CLI_MASK_FN_H

#include "problem/problem.h"
#include "support/flags.h"

typedef struct mask_fn_flags {
    const char *expression, *aux;
} mask_fn_flags;

extern const flag mask_fn_flag_table[];

/* Reads their file and adds them to a problem. */
bool mask_fn_apply(const mask_fn_flags *flags, problem *work, scope *owner, clattn_error *error);

#endif
