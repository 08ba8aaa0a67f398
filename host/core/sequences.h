/* The arguments that say how long each sequence is, and where its keys live. */
#ifndef CLATTN_CORE_SEQUENCES_H
#define CLATTN_CORE_SEQUENCES_H

#include "host/core/call.h"

/* Lengths, padding, prefixes and packing. `c` has the extents and the rules. */
clattn_status describe_sequences(const clattn_args *a, call *c, clattn_error *error);

/* Pages and rings. `c` has the sequences and the dense rules. */
clattn_status describe_storage(const layer *l, const clattn_args *a, call *c, clattn_error *error);

#endif
