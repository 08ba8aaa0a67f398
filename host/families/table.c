/* The list of families. */
#include <string.h>

#include "host/core/text.h"
#include "host/families/family.h"

const family *family_at(size_t index) {
    static const family *const after_mma[] = {&blocked_family,    &tiled_family,      &simple_family,
                                              &decode_cpu_family, &decode_gpu_family, &decode_tiled_family};
    if (index < mma_family_count)
        return &mma_families[index];
    index -= mma_family_count;
    if (index < LENGTH_OF(after_mma))
        return after_mma[index];
    index -= LENGTH_OF(after_mma);
    return index < mma_family_count ? &decode_mma_families[index] : NULL;
}

const char *clattn_kernel_name(size_t index) {
    const family *f = family_at(index);
    return f ? f->name : NULL;
}

/* A name without the part from its colon means the first of those that suits the device, or else the first.
 */
clattn_status find_family(const char *name, const target *t, const family **found, clattn_error *error) {
    char names[384] = "mma, decode, decode:mma";
    *found = NULL;
    for (size_t n = 0; family_at(n); n++) {
        const family *f = family_at(n);
        append_text(names, sizeof names, ", %s", f->name);
        const bool named =
            starts_with(f->name, name) && (!f->name[strlen(name)] || f->name[strlen(name)] == ':');
        if (named && (!*found || (f->suits(f, t) && !(*found)->suits(*found, t))))
            *found = f;
    }
    return *found ? CLATTN_OK : INVALID(error, "kernel '%.100s' is none of: %s", name, names);
}

clattn_status check_family(const family *f, const target *t, const layer *l, clattn_error *error) {
    const char *objection = f->objection ? f->objection(t, l) : NULL;
    return objection ? FAIL(error, CLATTN_UNSUPPORTED, "kernel %s %s", f->name, objection) : CLATTN_OK;
}

/* llvmpipe runs `simple` faster than any other kernel, and compiles it in a tenth of the time. */
static bool is_picked_unasked(const family *f, const target *t, const layer *l) {
    if (is_llvmpipe(&t->info))
        return f == &simple_family;
    return f->suits(f, t) && !(f->drawback && f->drawback(l));
}

/* Those for a matrix unit come first, and then the others in the list's order. */
const family *automatic_family(const target *t, const layer *l, bool decodes, int index) {
    for (int on_unit = 1; on_unit >= 0; on_unit--) {
        for (size_t n = 0; family_at(n); n++) {
            const family *f = family_at(n);
            if ((f->variant != NULL) == on_unit && f->decodes == decodes && is_picked_unasked(f, t, l) &&
                check_family(f, t, l, NULL) == CLATTN_OK && index-- == 0)
                return f;
        }
    }
    return NULL;
}
