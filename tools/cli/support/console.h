/* Standard error: log lines, and a progress display that gives way to them. */
#ifndef CLI_CONSOLE_H
#define CLI_CONSOLE_H

#include "support/failure.h"

#include <clattn/device.h>
#include <stdio.h>

/* Without this, only warnings are shown. */
void console_be_verbose(void);

/* Warnings go to `copy` as well, until this is called with NULL. */
void console_copy_warnings(FILE *copy);

PRINTF_LIKE(2) void console_log(clattn_log_level level, const char *format, ...);

/* On a terminal, a bar that is redrawn in place. Elsewhere, a line whenever the display has been up for
 * ten seconds, so that the log of a long run shows life and that of a short one stays empty. */
PRINTF_LIKE(3) void progress_show(size_t done, size_t total, const char *format, ...);

/* Call this before printing to standard output. */
void progress_hide(void);

#endif
