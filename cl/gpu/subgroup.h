/* Shuffles and reductions between the work-items of a subgroup. Where SUBGROUP_LANES is 0, values go through
 * local memory, and every work-item of the group must take part. */
#ifndef CLATTN_GPU_SUBGROUP_H
#define CLATTN_GPU_SUBGROUP_H

#include "cl/common/work.h"

/* Returns the `value` of the work-item whose id differs from this one's in the bits `flip`. `scratch` has a
 * word for each work-item. */
INLINE uint swap_lanes(uint value, uint flip, local uint *scratch) {
#if !SUBGROUP_LANES
    group_barrier();
    scratch[item_id()] = value;
    group_barrier();
    return scratch[item_id() ^ flip];
#elif defined(TARGET_NVIDIA)
    __asm__ volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+r"(value) : "r"(flip));
    return value;
#elif defined(TARGET_AMD)
    return __builtin_amdgcn_ds_bpermute((item_id() ^ flip) % SUBGROUP_LANES * 4, value);
#else
    return intel_sub_group_shuffle_xor(value, flip);
#endif
}

/* Tells the compiler so, which then keeps `value`, and all that follows from it, in scalar registers. */
INLINE int same_in_all_lanes(int value) {
#if SUBGROUP_LANES && defined(TARGET_AMD)
    return __builtin_amdgcn_readfirstlane(value);
#elif SUBGROUP_LANES && defined(TARGET_INTEL)
    return sub_group_broadcast(value, 0);
#elif SUBGROUP_LANES
    __asm__ volatile("shfl.sync.idx.b32 %0, %0, 0, 31, -1;" : "+r"(value));
#endif
    return value;
}

enum { TAKE_MAX, TAKE_SUM };

INLINE float reduced(int how, float a, float b) {
    return how == TAKE_MAX ? fmax(a, b) : a + b;
}

/* Combines each of `count` values over the work-items whose ids differ only in the adjacent bits `peers`, all
 * of which get the same result. `scratch` has `count` words for each work-item. */
INLINE void reduce_lanes(int how, float *values, int count, uint peers, local uint *scratch) {
    if (!peers)
        return;
#if SUBGROUP_LANES
    EACH(bit, 6) {
        EACH(n, count) {
            if (peers >> bit & 1)
                values[n] = reduced(how, values[n], as_float(swap_lanes(as_uint(values[n]), 1 << bit, 0)));
        }
    }
#else
    group_barrier();
    EACH(n, count)
        scratch[n * GROUP_ITEMS + item_id()] = as_uint(values[n]);
    group_barrier();
    const uint step = peers & -peers;
    EACH(n, count) {
        local const uint *first = scratch + n * GROUP_ITEMS + (item_id() & ~peers);
        values[n] = as_float(first[0]);
        for (uint peer = step; peer <= peers; peer += step)
            values[n] = reduced(how, values[n], as_float(first[peer]));
    }
#endif
}

#endif
