#include "support/console.h"

#include "host/os/os.h"
#include "system/system.h"

#include <stdarg.h>

enum { BAR_CELLS = 16, LABEL_CHARS = 50, QUIET_SECONDS = 10 };

static struct {
    bool verbose;
    FILE *warning_copy;
    bool progress_shown;
    double last_line_time;
} console;

void console_be_verbose(void) {
    console.verbose = true;
}

void console_copy_warnings(FILE *copy) {
    console.warning_copy = copy;
}

void console_log(clattn_log_level level, const char *format, ...) {
    const bool warning = level == CLATTN_LOG_WARNING;
    if (!warning && !console.verbose)
        return;
    char message[4096];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);

    progress_hide();
    fprintf(stderr, "clattn: %s%s\n", warning ? "warning: " : "", message);
    if (warning && console.warning_copy)
        fprintf(console.warning_copy, "warning: %s\n", message);
}

void progress_show(size_t done, size_t total, const char *format, ...) {
    char label[LABEL_CHARS + 1]; /* short, since a line that wraps cannot be redrawn */
    va_list values;
    va_start(values, format);
    vsnprintf(label, sizeof label, format, values);
    va_end(values);
    const double share = total ? (double)done / (double)total : 0;

    fflush(stdout);
    if (!console.progress_shown)
        console.last_line_time = os_seconds();
    console.progress_shown = true;
    if (system_can_redraw()) {
        char bar[BAR_CELLS + 1] = {0};
        for (int cell = 0; cell < BAR_CELLS; cell++)
            bar[cell] = cell + 1 <= share * BAR_CELLS ? '=' : ' ';
        fprintf(stderr, "\r[%s] %3.0f%% %s\033[K", bar, 100 * share, label);
    } else if (os_seconds() - console.last_line_time >= QUIET_SECONDS) {
        fprintf(stderr, "clattn: %.0f%% %s\n", 100 * share, label);
        console.last_line_time = os_seconds();
    }
}

void progress_hide(void) {
    if (console.progress_shown && system_can_redraw())
        fputs("\r\033[K", stderr);
    console.progress_shown = false;
}
