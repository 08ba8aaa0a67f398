/* The answers to `suits` and `objection` that several families share. */
#include "host/families/family.h"

bool suits_any(const family *f, const target *t) {
    (void)f, (void)t;
    return true;
}

bool suits_cpu(const family *f, const target *t) {
    (void)f;
    return t->info.kind == CLATTN_CPU && !is_llvmpipe(&t->info);
}

const char *objection_off_cpu(const target *t, const layer *l) {
    (void)l;
    if (is_llvmpipe(&t->info))
        return "does not run on llvmpipe, which takes minutes to compile it";
    return t->runs_on_cpu ? NULL : "runs on CPU devices only";
}
