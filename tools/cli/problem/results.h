/* The files that `run` can write, in the shapes of the files that it read. */
#ifndef CLI_RESULTS_H
#define CLI_RESULTS_H

#include "problem/inputs.h"

typedef struct result_flags {
    const char *out, *lse, *weights;
    const char *dq, *dk, *dv, *dbias, *dsinks;
} result_flags;

extern const flag result_flag_table[], gradient_flag_table[];

bool results_want_gradients(const result_flags *flags);

/* Refuses paths that cannot be written. Call it before the work. */
bool results_check_paths(const result_flags *flags, clattn_error *error);

/* Adds the features that the results need to a problem that has its inputs, or refuses what they lack. */
bool results_request(const result_flags *flags, problem *work, clattn_error *error);

/* Gives the problem all that the library writes, whether or not it goes to a file. */
bool results_allocate(const result_flags *flags, problem *work, scope *owner, clattn_error *error);

bool results_write(const result_flags *flags, const problem *work, const input_shapes *inputs, scope *owner,
                   clattn_error *error);

#endif
