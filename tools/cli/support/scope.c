#include "support/scope.h"

#include <stdlib.h>

enum { PAGE_BYTES = 4096 };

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

static void *adopt(scope *owner, void *memory, double bytes, clattn_error *error) {
    if (!memory) {
        error_set(error, CLATTN_OUT_OF_MEMORY, "the host has no room for %.0f more bytes", bytes);
        return NULL;
    }
    return scope_defer(owner, free, memory, error) ? memory : NULL;
}

void *scope_alloc(scope *owner, size_t count, size_t size, clattn_error *error) {
    return adopt(owner, calloc(count ? count : 1, size), (double)count * (double)size, error);
}

void *scope_alloc_pages(scope *owner, size_t bytes, clattn_error *error) {
    void *memory;
    if (posix_memalign(&memory, PAGE_BYTES, bytes ? bytes : 1) != 0)
        memory = NULL;
    return adopt(owner, memory, (double)bytes, error);
}

void scope_end(scope *owner) {
    while (owner->newest) {
        struct cleanup *cleanup = owner->newest;
        owner->newest = cleanup->older;
        cleanup->release(cleanup->object);
        free(cleanup);
    }
}
