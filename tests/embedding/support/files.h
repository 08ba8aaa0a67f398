/* The files of a sandbox, and the shortest search that writes a tuning file. */
#ifndef EMBEDDING_FILES_H
#define EMBEDDING_FILES_H

#include "harness/sandbox.h"

/* Times the built-in sizes alone, calls `before_saving` unless it is NULL, and saves them. */
clattn_status tune_briefly(clattn_device *device, const clattn_plan_options *options,
                           void (*before_saving)(void), clattn_error *error);

path tuning_path(const sandbox *box);

void write_text(const char *name, const char *text);
void remove_file(const char *name);
void assert_file_holds(const char *name, const char *text);

#endif
