/* The dense mask and the bias, from files that broadcast to [batch, heads, queries, keys]. */
#ifndef CLI_DENSE_H
#define CLI_DENSE_H

#include "npy/npy.h"
#include "problem/problem.h"
#include "support/flags.h"

typedef struct dense_flags {
    const char *mask, *bias;
} dense_flags;

extern const flag dense_flag_table[];

/* Either array may be without data. */
typedef struct dense_files {
    npy_array mask, bias;
} dense_files;

bool dense_read(const dense_flags *flags, dense_files *files, scope *owner, clattn_error *error);

/* The extent that the files give an axis, counted from the last; `fallback` if they repeat along it. */
int32_t dense_extent(const dense_files *files, int axis, int32_t fallback);

/* Adds the files to a problem whose extents are known. Those that are only bounds grow to the files'. */
bool dense_apply(const dense_files *files, problem *work, scope *owner, clattn_error *error);

#endif
