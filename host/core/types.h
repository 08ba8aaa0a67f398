/* Element types on the host. */
#ifndef CLATTN_CORE_TYPES_H
#define CLATTN_CORE_TYPES_H

#include "host/core/error.h"

clattn_status check_type(const char *name, clattn_type type, clattn_error *error);

/* Also refuses a quantised type. */
clattn_status check_plain_type(const char *name, clattn_type type, clattn_error *error);

clattn_status check_whole_blocks(const char *name, clattn_type type, size_t count, clattn_error *error);

size_t type_alignment(clattn_type type);

/* The error allowed in a result, as a share of the largest expected magnitude. */
double type_tolerance(clattn_type type);

float element_at(clattn_type type, const void *elements, size_t index);

#endif
