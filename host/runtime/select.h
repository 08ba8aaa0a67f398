/* Choosing among the devices of all platforms. */
#ifndef CLATTN_RUNTIME_SELECT_H
#define CLATTN_RUNTIME_SELECT_H

#include "host/runtime/log.h"

/* See clattn_device_list. */
clattn_status list_device_ids(cl_device_id *ids, size_t capacity, size_t *count, clattn_error *error);

/* See clattn_device_options.selector. */
clattn_status select_device(const char *selector, const logger *log, cl_device_id *id, clattn_error *error);

/* `index` is the device's place in the list. */
bool selector_matches(const char *selector, size_t index, const clattn_device_info *info);

#endif
