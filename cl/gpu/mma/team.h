/* What the members of a team put together. Each leaves its part in local memory, and after a barrier all
 * read all the parts. */
#ifndef CLATTN_GPU_MMA_TEAM_H
#define CLATTN_GPU_MMA_TEAM_H

#include "cl/gpu/mma/gemm.h"

/* ---- A team that splits the keys: each row's maximum, or its sum ---- */

#define ROW_PARTS (KEY_MEMBERS > 1 ? ITEM_ROWS * GROUP_ITEMS : 0)

INLINE void share_rows(const float *values, local float *parts) {
    EACH(r, ITEM_ROWS)
        parts[r * GROUP_ITEMS + item_id()] = values[r];
}

INLINE void gather_rows(int how, float *values, local const float *parts) {
    EACH(r, ITEM_ROWS) {
        local const float *own = parts + r * GROUP_ITEMS + item_id() % MEMBER_ITEMS;
        values[r] = own[0];
        EACH(member, KEY_MEMBERS - 1)
            values[r] = reduced(how, values[r], own[(member + 1) * MEMBER_ITEMS]);
    }
}

/* ---- A team that splits the depth: the dot products ----
 *
 * In a large team, they would read more of the parts than of K and V. So there the later members add to the
 * parts of the earlier ones, after a barrier of their own. */

#define PART_ITEMS (TEAM_PARTS * MEMBER_ITEMS)
#define ITEM_QUADS (DEPTH_MEMBERS > 1 ? ITEM_ROWS * ITEM_KEYS / 4 : 0)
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
    return parts + n * PART_ITEMS + (TEAM_PARTS == DEPTH_MEMBERS ? item_id() : item_id() % PART_ITEMS);
}

INLINE void share_dots(item_pairs dots, local float4 *parts) {
    EACH(n, ITEM_QUADS)
        store_if(TEAM_PARTS == DEPTH_MEMBERS || item_id() < PART_ITEMS, own_part(parts, n),
                 vload4(n, dots[0]));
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
