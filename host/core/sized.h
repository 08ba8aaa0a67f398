/* Structs that start with their size, so that callers built against another release keep working. */
#ifndef CLATTN_CORE_SIZED_H
#define CLATTN_CORE_SIZED_H

#include "host/core/error.h"

/* Copies the caller's struct into ours, with zeros for what it lacks. NULL gives all zeros. */
clattn_status read_sized(const char *name, const void *theirs, void *ours, size_t size, clattn_error *error);

/* Copies as much of ours as the caller's has room for. */
clattn_status write_sized(const char *name, void *theirs, const void *ours, size_t size, clattn_error *error);

#endif
