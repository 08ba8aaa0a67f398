#include "host/runtime/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char *concatenate(const char *first, const char *between, const char *last) {
    const size_t bytes = strlen(first) + strlen(between) + strlen(last) + 1;
    char *text = malloc(bytes);
    if (text)
        (void)snprintf(text, bytes, "%s%s%s", first, between, last);
    return text;
}

char *join_path(const char *folder, const char *name) {
    return concatenate(folder, "/", name);
}

static char *read_open_file(int file, size_t most, size_t *bytes) {
    struct stat status;
    if (fstat(file, &status) != 0)
        return NULL;
    if (!S_ISREG(status.st_mode) || (size_t)status.st_size > most) {
        errno = S_ISREG(status.st_mode) ? EFBIG : EINVAL;
        return NULL;
    }
    char *contents = calloc((size_t)status.st_size + 1, 1);
    for (*bytes = 0; contents;) {
        const ssize_t got = read(file, contents + *bytes, (size_t)status.st_size - *bytes);
        if (got == 0)
            return contents;
        if (got < 0 && errno != EINTR)
            break;
        *bytes += got > 0 ? (size_t)got : 0;
    }
    free(contents);
    return NULL;
}

char *read_file(const char *path, size_t most, size_t *bytes) {
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return NULL;
    char *contents = read_open_file(file, most, bytes);
    close(file);
    return contents;
}

bool make_folders(const char *path) {
    char *partial = strdup(path);
    bool made = partial != NULL;
    for (char *slash = made ? strchr(partial + 1, '/') : NULL; made && slash;
         slash = strchr(slash + 1, '/')) {
        *slash = 0;
        made = access(partial, F_OK) == 0 || mkdir(partial, 0777) == 0 || errno == EEXIST;
        *slash = '/';
    }
    free(partial);
    return made;
}

static bool write_all(int file, const char *contents, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
        const ssize_t put = write(file, contents + done, bytes - done);
        if (put < 0 && errno != EINTR)
            return false;
        done += put > 0 ? (size_t)put : 0;
    }
    return fsync(file) == 0;
}

bool replace_file(const char *path, const void *contents, size_t bytes) {
    char *temporary = concatenate(path, ".", "XXXXXX");
    const int file = temporary && make_folders(path) ? mkstemp(temporary) : -1;
    bool replaced = false;
    if (file >= 0) {
        const bool written = write_all(file, contents, bytes);
        replaced = close(file) == 0 && written && rename(temporary, path) == 0;
        const int cause = errno;
        if (!replaced)
            unlink(temporary);
        errno = cause;
    }
    free(temporary);
    return replaced;
}
