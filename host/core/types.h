/* Element types on the host. */
#ifndef CLATTN_CORE_TYPES_H
#define CLATTN_CORE_TYPES_H

#include "host/core/error.h"

clattn_status check_type(const char *name, clattn_type type, clattn_error *error);

/* The error allowed in a result, as a share of the largest expected magnitude. */
double type_tolerance(clattn_type type);

float element_at(clattn_type type, const void *elements, size_t index);
void set_element(clattn_type type, void *elements, size_t index, float value);

#endif
