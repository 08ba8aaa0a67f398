#include "host/families/family.h"
static bool suits(const family *f, const target *t) {
    (void)f, (void)t;
    return false;
}
static const char *objection(const target *t, const layer *l) {
    (void)l, (void)t;
    return "is not written yet";
}
#define F(n)                                                                                                 \
    { .name = n, .suits = suits, .objection = objection }
const family tiled_family = F("tiled");
const family mma_families[] = {F("mma:nvidia"), F("mma:cdna"),  F("mma:rdna3"),
                               F("mma:rdna4"),  F("mma:dpas8"), F("mma:dpas16")};
