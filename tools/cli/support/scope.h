/* A scope owns memory and handles until it ends, so that a function that fails can simply return. */
#ifndef CLI_SCOPE_H
#define CLI_SCOPE_H

#include "support/failure.h"

/* Starts as {0}. */
typedef struct scope {
    struct cleanup *newest;
} scope;

/* Has `release(object)` called when the scope ends, or at once if that cannot be arranged. */
bool scope_defer(scope *owner, void (*release)(void *), void *object, clattn_error *error);

/* Refuses more than the host's physical memory, which the system might grant and then fail to provide. The
 * two functions below do this too. */
bool check_host_room(double bytes, clattn_error *error);

/* Zeroed memory. NULL only on failure, even for a count of 0. */
void *scope_alloc(scope *owner, size_t count, size_t size, clattn_error *error);

/* The same for a tensor: not zeroed, and page-aligned so that a device can use it in place. */
void *scope_alloc_pages(scope *owner, size_t bytes, clattn_error *error);

/* Releases everything, the newest first. */
void scope_end(scope *owner);

#endif
