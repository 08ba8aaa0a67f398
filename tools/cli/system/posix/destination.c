#include "system/destination.h"

#include "support/failure.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

_Static_assert(PATH_BYTES >= PATH_MAX, "realpath needs this much room");

static bool failed_with(int code) {
    errno = code;
    return false;
}

static bool join(char path[PATH_BYTES], const char *head, size_t head_length, const char *tail) {
    return snprintf(path, PATH_BYTES, "%.*s%s", (int)head_length, head, tail) < PATH_BYTES ||
           failed_with(ENAMETOOLONG);
}

/* Up to and including the last slash. */
static size_t folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash - path) + 1 : 0;
}

static bool locate_new_file(const char *path, destination *where) {
    const mode_t mask = umask(0);
    umask(mask);
    where->kind = REPLACED;
    where->permissions = 0666 & ~mask;

    const size_t length = folder_length(path);
    char folder[PATH_BYTES], resolved[PATH_BYTES];
    return join(folder, path, length, ".") && realpath(folder, resolved) &&
           join(folder, resolved, strlen(resolved), "/") &&
           join(where->path, folder, strlen(folder), path + length);
}

/* A link may lead to a file that does not exist yet. */
static bool locate_absent(const char *path, destination *where) {
    enum { MAX_LINKS = 40 };
    char here[PATH_BYTES], target[PATH_BYTES], next[PATH_BYTES];
    for (int links = 0; links < MAX_LINKS; links++, path = memcpy(here, next, sizeof here)) {
        const ssize_t length = readlink(path, target, sizeof target - 1);
        if (length < 0)
            return locate_new_file(path, where);
        target[length] = '\0';
        if (!join(next, path, target[0] == '/' ? 0 : folder_length(path), target))
            return false;
    }
    return failed_with(ELOOP);
}

bool destination_locate(const char *path, destination *where) {
    struct stat file, standard;
    if (stat(path, &file) != 0)
        return errno == ENOENT && locate_absent(path, where);
    if (S_ISDIR(file.st_mode))
        return failed_with(EISDIR);
    if (fstat(STDOUT_FILENO, &standard) == 0 && standard.st_dev == file.st_dev &&
        standard.st_ino == file.st_ino) {
        where->kind = STANDARD_OUTPUT;
        return true;
    }
    where->kind = S_ISREG(file.st_mode) ? REPLACED : STREAM;
    where->permissions = file.st_mode & 0777;
    return access(path, W_OK) == 0 && (where->kind == STREAM || realpath(path, where->path));
}

bool destination_is_same(const destination *a, const destination *b) {
    return strcmp(a->path, b->path) == 0;
}

/* Returns a file descriptor, or -1. */
static int create_temporary(destination *where) {
    const bool named = join(where->temporary, where->path, folder_length(where->path), ".clattn-XXXXXX");
    const int descriptor = named ? mkstemp(where->temporary) : -1;
    if (descriptor < 0)
        where->temporary[0] = '\0';
    else
        fchmod(descriptor, (mode_t)where->permissions); /* some file systems have none, which is no fault */
    return descriptor;
}

static int open_descriptor(const char *path, destination *where) {
    if (where->kind == STANDARD_OUTPUT)
        return fflush(stdout) == 0 ? dup(STDOUT_FILENO) : -1;
    return where->kind == STREAM ? open(path, O_WRONLY) : create_temporary(where);
}

FILE *destination_open(const char *path, destination *where) {
    const int descriptor = open_descriptor(path, where);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "wb");
    if (descriptor >= 0 && !file) {
        close(descriptor);
        errno = ENOMEM;
    }
    return file;
}

bool destination_sync(FILE *file) {
    return fsync(fileno(file)) == 0;
}

/* Blocking these would not do: a driver's threads would take them. */
static const int held_signals[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM};
static struct sigaction earlier[COUNT_OF(held_signals)];
static volatile sig_atomic_t waiting_signal;

static void hold_signal(int number) {
    waiting_signal = number;
}

void hold_signals(void) {
    const struct sigaction holding = {.sa_handler = hold_signal};
    for (size_t i = 0; i < COUNT_OF(held_signals); i++)
        if (sigaction(held_signals[i], NULL, &earlier[i]) == 0 && earlier[i].sa_handler != SIG_IGN)
            sigaction(held_signals[i], &holding, NULL);
}

void release_signals(void) {
    for (size_t i = 0; i < COUNT_OF(held_signals); i++)
        sigaction(held_signals[i], &earlier[i], NULL);
    const int number = waiting_signal;
    waiting_signal = 0;
    if (number)
        raise(number);
}

bool a_signal_waits(void) {
    return waiting_signal != 0;
}
