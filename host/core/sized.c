#include "host/core/sized.h"

#include <string.h>

/* Beyond any struct of any release: such a size was never set. */
enum { LARGEST_STRUCT = 4096 };

static clattn_status size_of(const char *name, const void *theirs, size_t *size, clattn_error *error) {
    memcpy(size, theirs, sizeof *size);
    if (*size < sizeof *size || *size > LARGEST_STRUCT)
        return INVALID(error, "%s.size is %zu: set it to the struct's sizeof", name, *size);
    return CLATTN_OK;
}

clattn_status read_sized(const char *name, const void *theirs, void *ours, size_t size, clattn_error *error) {
    memset(ours, 0, size);
    if (theirs) {
        size_t their_size = 0;
        TRY(size_of(name, theirs, &their_size, error));
        for (size_t at = size; at < their_size; at++)
            if (((const unsigned char *)theirs)[at])
                return FAIL(error, CLATTN_UNSUPPORTED,
                            "%s.size is %zu, and sets a field that is newer than this library", name,
                            their_size);
        memcpy(ours, theirs, their_size < size ? their_size : size);
    }
    memcpy(ours, &size, sizeof size);
    return CLATTN_OK;
}

clattn_status write_sized(const char *name, void *theirs, const void *ours, size_t size,
                          clattn_error *error) {
    size_t their_size = 0;
    TRY(size_of(name, theirs, &their_size, error));
    memset(theirs, 0, their_size);
    memcpy(theirs, ours, their_size < size ? their_size : size);
    memcpy(theirs, &their_size, sizeof their_size);
    return CLATTN_OK;
}
