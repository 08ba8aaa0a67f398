/* The arguments that say how long each sequence is, and where it starts. */
#ifndef CLATTN_ARGS_SEQUENCES_H
#define CLATTN_ARGS_SEQUENCES_H

#include "host/args/call.h"

/* Lengths, padding, prefixes and packing. `c` has the extents and the rules. */
clattn_status describe_sequences(const clattn_args *a, call *c, clattn_error *error);

#endif
