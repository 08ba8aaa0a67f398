/* The caller's log callback. */
#ifndef CLATTN_RUNTIME_LOG_H
#define CLATTN_RUNTIME_LOG_H

#include <clattn/device.h>

#include "host/core/error.h"

typedef struct logger {
    clattn_log_fn callback;
    void *user;
} logger;

PRINTF_LIKE(3) void log_line(const logger *log, clattn_log_level level, const char *format, ...);

#endif
