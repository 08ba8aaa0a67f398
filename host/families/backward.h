/* The launches of a backward pass. */
#ifndef CLATTN_FAMILIES_BACKWARD_H
#define CLATTN_FAMILIES_BACKWARD_H

#include "host/families/grid.h"

/* `forward` is the family that it goes with, or NULL for a backend. */
const family *backward_family(const target *t, const family *forward);

/* For one of the kernels from KERNEL_PREPARE_ROWS on. With nothing to do, the grid has no groups. */
clattn_status schedule_backward(const recipe *r, const target *t, const layer *l, const call *c,
                                kernel_role role, schedule *s, clattn_error *error);

uint64_t backward_workspace_bytes(const recipe *r, const target *t, const layer *l, const call *c);

/* For the small kernel that follows those, if the call has a dbias. */
clattn_status schedule_dbias(const recipe *r, const target *t, const layer *l, const call *c, schedule *s,
                             clattn_error *error);

#endif
