/* A walk over tiles that takes several launches, so that no watchdog ends it. Between two legs, each
 * work-item keeps its registers in PAUSE_QUADS fours of the workspace. That changes no bit of the result. */
#ifndef CLATTN_COMMON_LEGS_H
#define CLATTN_COMMON_LEGS_H

#include "cl/common/work.h"

/* The host sizes the workspace by PAUSE_QUADS. */
#define ASSERT_PAUSE_QUADS(quads)                                                                            \
    STATIC_ASSERT(host_knows_pause_quads, !PAUSE_QUADS || (quads) == PAUSE_QUADS)

INLINE bool resumes(const work *w) {
    return PAUSE_QUADS && w->args.grid.leg > 0;
}

INLINE bool pauses(const work *w) {
    return PAUSE_QUADS && w->args.grid.leg < w->args.grid.last_leg;
}

/* Where the leg that holds `position` ends, with tiles of this length. */
INLINE int end_of_leg(const work *w, int position, int tile_length) {
    const uint length = w->args.grid.leg_tiles * tile_length;
    return pauses(w) ? min((position / length + 1) * length, (uint)INT_MAX) : INT_MAX;
}

typedef enum pause_step { RESUME, PAUSE } pause_step;

typedef struct pause {
    pause_step step;
    global uint *quads;
} pause;

/* `skipped` is the floats at the workspace's start that have another use. */
INLINE pause pause_of(const work *w, pause_step step, ulong skipped) {
    global uint *all = (global uint *)start_of(w, OPERAND_WORKSPACE) + skipped;
    const uint item = (uint)get_group_id(0) * GROUP_ITEMS + fresh(item_id(), step);
    const pause p = {step, all + item * (4 * PAUSE_QUADS)};
    return p;
}

/* Each saves the value as quad n and returns it, or else returns what was saved. */
INLINE int4 keep_ints(pause p, int n, int4 value) {
    if (p.step == RESUME)
        return as_int4(vload4(n, p.quads));
    vstore4(as_uint4(value), n, p.quads);
    return value;
}

INLINE float4 keep_floats(pause p, int n, float4 value) {
    return as_float4(keep_ints(p, n, as_int4(value)));
}

#endif
