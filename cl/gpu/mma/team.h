/* How a team adds up its dot products. Each member leaves its part in local memory, and after a barrier all
 * read all the parts. In a large team, that would be more than they read of K and V. So there the later
 * members add to the parts of the earlier ones, after a barrier of their own. */
#ifndef CLATTN_GPU_MMA_TEAM_H
#define CLATTN_GPU_MMA_TEAM_H

#include "cl/gpu/mma/gemm.h"

#define PART_ITEMS (TEAM_PARTS * MEMBER_ITEMS)
#define ITEM_QUADS (TEAM_SIZE > 1 ? ITEM_ROWS * ITEM_KEYS / 4 : 0)
#define TEAM_QUADS (PART_ITEMS * ITEM_QUADS)

/* With these branches in view, PoCL 3 sends every work-item the same way. */
BRANCHING void store_if(bool stores, local float4 *part, float4 dots) {
    if (stores)
        *part = dots;
}

BRANCHING void add_if(bool adds, local float4 *part, float4 dots) {
    if (adds)
        *part += dots;
}

INLINE local float4 *own_part(local float4 *parts, int n) {
    return parts + n * PART_ITEMS + (TEAM_PARTS == TEAM_SIZE ? item_id() : item_id() % PART_ITEMS);
}

INLINE void share_dots(item_pairs dots, local float4 *parts) {
    EACH(n, ITEM_QUADS)
        store_if(TEAM_PARTS == TEAM_SIZE || item_id() < PART_ITEMS, own_part(parts, n), vload4(n, dots[0]));
}

INLINE void add_to_shared_dots(item_pairs dots, local float4 *parts) {
    EACH(n, ITEM_QUADS)
        add_if(item_id() >= PART_ITEMS, own_part(parts, n), vload4(n, dots[0]));
}

INLINE void gather_dots(item_pairs dots, local const float4 *parts) {
    EACH(n, ITEM_QUADS) {
        local const float4 *own = parts + n * PART_ITEMS + item_id() % MEMBER_ITEMS;
        float4 sum = own[0];
        EACH(part, TEAM_PARTS - 1)
            sum += own[(part + 1) * MEMBER_ITEMS];
        vstore4(sum, n, dots[0]);
    }
}

#endif
