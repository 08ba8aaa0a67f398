/* The flags that change the scores without hiding a key. */
#ifndef CLI_SCORE_FLAGS_H
#define CLI_SCORE_FLAGS_H

#include "problem/problem.h"
#include "support/flags.h"

typedef struct score_flags {
    optional_real scale, softcap;
    const char *alibi, *bias_scales, *sinks;
} score_flags;

extern const flag score_flag_table[];

/* Reads their files and adds them to a problem whose heads are known. */
bool score_flags_apply(const score_flags *flags, problem *work, scope *owner, clattn_error *error);

#endif
