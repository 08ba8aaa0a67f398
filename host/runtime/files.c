#include "host/runtime/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

char *join_path(const char *folder, const char *name) {
    const size_t bytes = strlen(folder) + strlen("/") + strlen(name) + 1;
    char *path = malloc(bytes);
    if (path)
        (void)snprintf(path, bytes, "%s/%s", folder, name);
    return path;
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
        made = faccessat(AT_FDCWD, partial, F_OK, AT_EACCESS) == 0 || mkdir(partial, 0777) == 0 ||
               errno == EEXIST;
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

/* Not mkstemp: its files are closed to other users, who may share the folder, and open to child processes. */
static int create_beside(const char *path, char *name, size_t capacity) {
    for (unsigned attempt = 0;; attempt++) {
        (void)snprintf(name, capacity, "%s.%u.part", path, attempt);
        const int file = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (file >= 0 || errno != EEXIST)
            return file;
    }
}

bool replace_file(const char *path, const void *contents, size_t bytes) {
    const size_t capacity = strlen(path) + sizeof ".4294967295.part";
    char *temporary = malloc(capacity);
    const int file = temporary && make_folders(path) ? create_beside(path, temporary, capacity) : -1;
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

bool may_write(const char *path) {
    return faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0 || errno == ENOENT;
}

/* Not lockf: its locks belong to a process, and do not keep that process's threads apart. */
int lock_file(const char *path) {
    const int lock = make_folders(path) ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666) : -1;
    while (lock >= 0 && flock(lock, LOCK_EX) != 0) {
        const int cause = errno;
        if (cause != EINTR) {
            close(lock);
            errno = cause;
            return -1;
        }
    }
    return lock;
}

void unlock_file(int lock) {
    if (lock < 0)
        return;
    flock(lock, LOCK_UN); /* closing is not enough if the process has forked meanwhile */
    close(lock);
}
