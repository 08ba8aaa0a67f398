/* Whole files, read at once and replaced at once. On failure these set errno. */
#ifndef CLATTN_RUNTIME_FILES_H
#define CLATTN_RUNTIME_FILES_H

#include <stdbool.h>
#include <stddef.h>

/* The caller frees the results. */
char *join_path(const char *folder, const char *name);

/* With a zero byte after the contents. NULL also for a file of more than `most` bytes. */
char *read_file(const char *path, size_t most, size_t *bytes);

/* Makes the folders on the way to the file `path`. */
bool make_folders(const char *path);

/* Readers, in any process, see the old contents or the new ones. */
bool replace_file(const char *path, const void *contents, size_t bytes);

/* Whether a file or a folder is writable or absent. */
bool may_write(const char *path);

/* Waits until no other thread or process holds the file's lock. Returns what unlock_file takes, or -1. */
int lock_file(const char *path);
void unlock_file(int lock);

#endif
