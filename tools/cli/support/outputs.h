/* Output files that are replaced only by complete results, and only when all of them are complete. */
#ifndef CLI_OUTPUTS_H
#define CLI_OUTPUTS_H

#include "support/scope.h"

#include <stdio.h>

typedef struct output {
    const char *flag;                               /* for messages */
    const char *path;                               /* NULL if the output is not wanted */
    void (*write)(FILE *file, const void *content); /* errors are read from the file afterwards */
    const void *content;
} output;

typedef enum output_format { NPY_FORMAT, TEXT_FORMAT } output_format;

/* Refuses a name that promises another format, such as o.npz for a .npy file. */
bool output_check_name(const output *item, output_format format, clattn_error *error);

/* Refuses paths that cannot be written, or that name one file twice. Call it before the work. */
bool outputs_check(const output *outputs, size_t count, clattn_error *error);

/* Writes each file beside its path, then renames them all. A symbolic link is followed and an earlier
 * file's permissions are kept. A device, a pipe or standard output is written to directly. */
bool outputs_write(const output *outputs, size_t count, clattn_error *error);

#endif
