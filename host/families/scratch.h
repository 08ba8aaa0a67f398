/* The memory in which a CPU kernel keeps its tiles: the host's side of cl/cpu/scratch.h. */
#ifndef CLATTN_FAMILIES_SCRATCH_H
#define CLATTN_FAMILIES_SCRATCH_H

#include "host/families/family.h"

/* What a work-group may take. It is enough for the smallest tiles of any layer. */
int scratch_bytes(const target *t);

/* `bytes` is the host's bound on the kernel's tiles, which the kernel asserts. */
void define_scratch(const target *t, int bytes, recipe *r);

#endif
