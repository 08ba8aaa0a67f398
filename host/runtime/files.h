/* Paths, and files that are replaced at once. On failure these set errno. */
#ifndef CLATTN_RUNTIME_FILES_H
#define CLATTN_RUNTIME_FILES_H

#include "host/os/os.h"

/* The caller frees the result. */
char *join_path(const char *folder, const char *name);

/* Sets `folder`, which the caller frees, to where the user's cache belongs, or to NULL if the environment
 * names no place. Returns false if memory ran out. */
bool default_cache_folder(char **folder);

/* Makes the folders on the way to the file `path`. */
bool make_folders(const char *path);

/* Readers, in any process, see the old contents or the new ones. */
bool replace_file(const char *path, const void *contents, size_t bytes);

#endif
