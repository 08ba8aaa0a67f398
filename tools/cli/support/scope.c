#include "support/scope.h"

#include "support/format.h"
#include "system/system.h"

#include <math.h>
#include <stdlib.h>

struct cleanup {
    void (*release)(void *);
    void *object;
    struct cleanup *older;
};

bool scope_defer(scope *owner, void (*release)(void *), void *object, clattn_error *error) {
    struct cleanup *cleanup = malloc(sizeof *cleanup);
    if (!cleanup) {
        release(object);
        return fail(error, CLATTN_OUT_OF_MEMORY, "out of memory");
    }
    *cleanup = (struct cleanup){release, object, owner->newest};
    owner->newest = cleanup;
    return true;
}

bool check_host_room(double bytes, clattn_error *error) {
    const double addressable = (double)(SIZE_MAX / 2), physical = system_memory_bytes();
    const double room = physical > 0 ? fmin(physical, addressable) : addressable;
    return bytes <= room || fail(error, CLATTN_TOO_LARGE, "it takes %s, and the host has %s of memory",
                                 format_bytes(bytes).text, format_bytes(room).text);
}

static void *adopt(scope *owner, void *memory, void (*release)(void *), double bytes, clattn_error *error) {
    if (!memory) {
        error_set(error, CLATTN_OUT_OF_MEMORY, "the host has no room for %.0f more bytes", bytes);
        return NULL;
    }
    return scope_defer(owner, release, memory, error) ? memory : NULL;
}

void *scope_alloc(scope *owner, size_t count, size_t size, clattn_error *error) {
    const double bytes = (double)count * (double)size;
    return check_host_room(bytes, error) ? adopt(owner, calloc(count ? count : 1, size), free, bytes, error)
                                         : NULL;
}

void *scope_alloc_pages(scope *owner, size_t bytes, clattn_error *error) {
    if (!check_host_room((double)bytes, error))
        return NULL;
    return adopt(owner, system_alloc_pages(bytes ? bytes : 1), system_free_pages, (double)bytes, error);
}

void scope_end(scope *owner) {
    while (owner->newest) {
        struct cleanup *cleanup = owner->newest;
        owner->newest = cleanup->older;
        cleanup->release(cleanup->object);
        free(cleanup);
    }
}
