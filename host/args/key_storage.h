/* The arguments of keys in pages and in rings. */
#ifndef CLATTN_ARGS_KEY_STORAGE_H
#define CLATTN_ARGS_KEY_STORAGE_H

#include "host/args/call.h"

/* `c` has the sequences and the dense rules. */
clattn_status describe_storage(const layer *l, const clattn_args *a, call *c, clattn_error *error);

divisor divisor_of(int value);

#endif
