/* Philox4x32-10, the counter-based generator of Salmon, Moraes, Dror and Shaw (SC 2011). A CPU kernel runs
 * one for each lane. */
#ifndef CLATTN_SHARED_PHILOX_H
#define CLATTN_SHARED_PHILOX_H

#include "cl/shared/dialect.h"

#ifdef TILE_LANES
#include "cl/common/vector.h"
#define HIGH_PRODUCT(a, b) VECTOR_OF(convert_uint)(VECTOR_OF(convert_ulong)(a) * (u64)(b) >> 32)
typedef uintv philox_word;
#else
#define HIGH_PRODUCT(a, b) ((u32)((u64)(a) * (b) >> 32))
typedef u32 philox_word;
#endif

/* A counter, or the four random words that it gives. */
typedef struct philox_block {
    philox_word x, y, z, w;
} philox_block;

INLINE philox_block philox(philox_block c, u64 key) {
    const u32 first = 0xD2511F53, second = 0xCD9E8D57;
    for (u32 round = 0; round < 10; round++) {
        const philox_block next = {
            HIGH_PRODUCT(c.z, second) ^ c.y ^ ((u32)key + round * 0x9E3779B9), c.z * second,
            HIGH_PRODUCT(c.x, first) ^ c.w ^ ((u32)(key >> 32) + round * 0xBB67AE85), c.x * first};
        c = next;
    }
    return c;
}

INLINE philox_word nth_word(philox_block block, int n) {
    return n == 0 ? block.x : n == 1 ? block.y : n == 2 ? block.z : block.w;
}

#endif
