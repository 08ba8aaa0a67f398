#include "host/runtime/log.h"

void log_line(const logger *log, clattn_log_level level, const char *format, ...) {
    if (!log->callback)
        return;
    char line[4096];
    va_list values;
    va_start(values, format);
    format_text(line, sizeof line, format, values);
    va_end(values);
    log->callback(log->user, level, line);
}
