#include "host/runtime/files.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *join_path(const char *folder, const char *name) {
    const size_t bytes = strlen(folder) + strlen("/") + strlen(name) + 1;
    char *path = malloc(bytes);
    if (path)
        (void)snprintf(path, bytes, "%s/%s", folder, name);
    return path;
}

bool default_cache_folder(char **folder) {
    static const char *const places[][2] = {{"XDG_CACHE_HOME", "clattn"},
                                            {OS_HOME_VARIABLE, OS_CACHE_IN_HOME}};
    *folder = NULL;
    for (size_t n = 0; n < sizeof places / sizeof *places; n++) {
        char *parent = NULL;
        if (!os_environment(places[n][0], &parent))
            return false;
        if (parent) {
            *folder = join_path(parent, places[n][1]);
            free(parent);
            return *folder != NULL;
        }
    }
    return true;
}

/* Only the last folder decides: a part such as Windows' \\server is no folder, and cannot be made one. */
bool make_folders(const char *path) {
    char *partial = strdup(path);
    bool made = partial != NULL;
    int cause = 0;
    for (char *end = made ? strpbrk(partial + 1, OS_SEPARATORS) : NULL; end;
         end = strpbrk(end + 1, OS_SEPARATORS)) {
        const char separator = *end;
        *end = 0;
        made = os_make_folder(partial);
        *end = separator;
        if (!made && !(cause && errno == ENOENT)) /* which only follows from the earlier failure */
            cause = errno;
    }
    free(partial);
    if (cause)
        errno = cause;
    return made;
}

/* Not mkstemp: its files are closed to other users, who may share the folder, and open to child processes. */
static bool create_beside(const char *path, const void *contents, size_t bytes, char *name, size_t capacity) {
    for (unsigned attempt = 0;; attempt++) {
        (void)snprintf(name, capacity, "%s.%u.part", path, attempt);
        const bool created = os_create_file(name, contents, bytes);
        if (created || errno != EEXIST)
            return created;
    }
}

bool replace_file(const char *path, const void *contents, size_t bytes) {
    const size_t capacity = strlen(path) + sizeof ".4294967295.part";
    char *temporary = malloc(capacity);
    const bool created =
        temporary && make_folders(path) && create_beside(path, contents, bytes, temporary, capacity);
    const bool replaced = created && os_rename(temporary, path);
    if (created && !replaced)
        os_remove(temporary);
    free(temporary);
    return replaced;
}
