/* The list of families. */
#include <string.h>

#include "host/core/text.h"
#include "host/families/family.h"

const family *family_at(size_t index) {
    static const family *const after_mma[] = {&blocked_family, &tiled_family, &simple_family};
    if (index < MATRIX_UNIT_COUNT)
        return &mma_families[index];
    index -= MATRIX_UNIT_COUNT;
    return index < LENGTH_OF(after_mma) ? after_mma[index] : NULL;
}

const char *clattn_kernel_name(size_t index) {
    const family *f = family_at(index);
    return f ? f->name : NULL;
}

/* The device's own matrix unit, or else the first, which it emulates. */
static const family *own_matrix_family(const target *t) {
    for (size_t n = 0; n < MATRIX_UNIT_COUNT; n++)
        if (mma_families[n].suits(&mma_families[n], t))
            return &mma_families[n];
    return &mma_families[0];
}

clattn_status find_family(const char *name, const target *t, const family **found, clattn_error *error) {
    char names[256] = "mma";
    *found = strcmp(name, "mma") == 0 ? own_matrix_family(t) : NULL;
    for (size_t n = 0; family_at(n); n++) {
        append_text(names, sizeof names, ", %s", family_at(n)->name);
        if (strcmp(name, family_at(n)->name) == 0)
            *found = family_at(n);
    }
    return *found ? CLATTN_OK : INVALID(error, "kernel '%.100s' is none of: %s", name, names);
}

clattn_status check_family(const family *f, const target *t, const layer *l, clattn_error *error) {
    const char *objection = f->objection ? f->objection(t, l) : NULL;
    return objection ? FAIL(error, CLATTN_UNSUPPORTED, "kernel %s %s", f->name, objection) : CLATTN_OK;
}

const family *automatic_family(const target *t, const layer *l, int index) {
    for (size_t n = 0; family_at(n); n++) {
        const family *f = family_at(n);
        if (f->suits(f, t) && check_family(f, t, l, NULL) == CLATTN_OK && index-- == 0)
            return f;
    }
    return NULL;
}
