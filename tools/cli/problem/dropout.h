/* The flags of dropout. */
#ifndef CLI_DROPOUT_H
#define CLI_DROPOUT_H

#include "problem/problem.h"
#include "support/flags.h"

typedef struct dropout_flags {
    optional_real chance;
    optional_bits seed;
} dropout_flags;

extern const flag dropout_flag_table[];

bool dropout_apply(const dropout_flags *flags, problem *work, clattn_error *error);

#endif
