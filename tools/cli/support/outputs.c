#include "support/outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The static functions that return a bool without taking an error leave the cause in errno. */

typedef struct destination {
    enum { REPLACED, STREAM, STANDARD_OUTPUT } kind;
    mode_t mode;
    char path[PATH_MAX];      /* absolute and without links, if the kind is REPLACED */
    char temporary[PATH_MAX]; /* empty unless that file exists */
} destination;

/* These wait while there are temporaries, so that none is left behind and the renaming is all or nothing.
 * Blocking them would not do: a driver's threads would take them. */
static const int held_signals[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM};
static volatile sig_atomic_t waiting_signal;

static void hold_signal(int number) {
    waiting_signal = number;
}

static void hold_signals(struct sigaction *earlier) {
    const struct sigaction holding = {.sa_handler = hold_signal};
    for (size_t i = 0; i < COUNT_OF(held_signals); i++)
        if (sigaction(held_signals[i], NULL, &earlier[i]) == 0 && earlier[i].sa_handler != SIG_IGN)
            sigaction(held_signals[i], &holding, NULL);
}

static void release_signals(const struct sigaction *earlier) {
    for (size_t i = 0; i < COUNT_OF(held_signals); i++)
        sigaction(held_signals[i], &earlier[i], NULL);
    const int number = waiting_signal;
    waiting_signal = 0;
    if (number)
        raise(number);
}

static bool failed_with(int code) {
    errno = code;
    return false;
}

static bool join(char path[PATH_MAX], const char *head, size_t head_length, const char *tail) {
    return snprintf(path, PATH_MAX, "%.*s%s", (int)head_length, head, tail) < PATH_MAX ||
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
    where->mode = 0666 & ~mask;

    const size_t length = folder_length(path);
    char folder[PATH_MAX], resolved[PATH_MAX];
    return join(folder, path, length, ".") && realpath(folder, resolved) &&
           join(folder, resolved, strlen(resolved), "/") &&
           join(where->path, folder, strlen(folder), path + length);
}

static bool locate(const char *path, destination *where) {
    struct stat file, standard;
    if (stat(path, &file) != 0)
        return errno == ENOENT && locate_new_file(path, where);
    if (S_ISDIR(file.st_mode))
        return failed_with(EISDIR);
    if (fstat(STDOUT_FILENO, &standard) == 0 && standard.st_dev == file.st_dev &&
        standard.st_ino == file.st_ino) {
        where->kind = STANDARD_OUTPUT;
        return true;
    }
    where->kind = S_ISREG(file.st_mode) ? REPLACED : STREAM;
    where->mode = file.st_mode & 0777;
    return access(path, W_OK) == 0 && (where->kind == STREAM || realpath(path, where->path));
}

/* Returns a file descriptor, or -1. */
static int create_temporary(destination *where) {
    const bool named = join(where->temporary, where->path, folder_length(where->path), ".clattn-XXXXXX");
    const int descriptor = named ? mkstemp(where->temporary) : -1;
    if (descriptor < 0)
        where->temporary[0] = '\0';
    else
        fchmod(descriptor, where->mode); /* some file systems have no permissions, which is no fault */
    return descriptor;
}

static void remove_temporary(void *object) {
    const destination *where = object;
    if (where->temporary[0])
        unlink(where->temporary);
}

static int open_destination(const char *path, destination *where) {
    if (where->kind == STANDARD_OUTPUT)
        return fflush(stdout) == 0 ? dup(STDOUT_FILENO) : -1;
    return where->kind == STREAM ? open(path, O_WRONLY) : create_temporary(where);
}

static bool write_content(const output *item, destination *where) {
    const int descriptor = open_destination(item->path, where);
    if (descriptor < 0)
        return false;
    FILE *file = fdopen(descriptor, "wb");
    if (!file) {
        close(descriptor);
        return failed_with(ENOMEM);
    }
    item->write(file, item->content);
    const bool written =
        fflush(file) == 0 && !ferror(file) && (where->kind != REPLACED || fsync(descriptor) == 0);
    const int cause = errno;
    return fclose(file) == 0 && (written || failed_with(cause)) && (!waiting_signal || failed_with(EINTR));
}

static bool cannot_write(const output *item, clattn_status status, clattn_error *error) {
    return fail(error, status, "%s %s: cannot write: %s", item->flag, item->path, strerror(errno));
}

static bool locate_all(const output *outputs, size_t count, destination *places, scope *owner,
                       clattn_error *error) {
    for (size_t i = 0; i < count; i++) {
        if (!outputs[i].path)
            continue;
        if (!locate(outputs[i].path, &places[i]))
            return cannot_write(&outputs[i], CLATTN_INVALID_ARGUMENT, error);
        for (size_t j = 0; j < i && places[i].kind == REPLACED; j++)
            if (strcmp(places[i].path, places[j].path) == 0)
                return refuse(error, "%s and %s name the same file, %s", outputs[j].flag, outputs[i].flag,
                              outputs[i].path);
        if (!scope_defer(owner, remove_temporary, &places[i], error))
            return false;
    }
    return true;
}

/* The temporaries do not outlive the check, so that an interrupted run leaves nothing behind. */
static bool try_all(const output *outputs, size_t count, destination *places, clattn_error *error) {
    for (size_t i = 0; i < count; i++) {
        if (!outputs[i].path || places[i].kind != REPLACED)
            continue;
        const int descriptor = create_temporary(&places[i]);
        if (descriptor < 0)
            return cannot_write(&outputs[i], CLATTN_INVALID_ARGUMENT, error);
        close(descriptor);
    }
    return true;
}

static bool write_all(const output *outputs, size_t count, destination *places, clattn_error *error) {
    for (size_t i = 0; i < count; i++)
        if (outputs[i].path && !write_content(&outputs[i], &places[i]))
            return cannot_write(&outputs[i], CLATTN_IO_FAILED, error);
    for (size_t i = 0; i < count; i++) {
        if (places[i].temporary[0] && rename(places[i].temporary, places[i].path) != 0)
            return cannot_write(&outputs[i], CLATTN_IO_FAILED, error);
        places[i].temporary[0] = '\0';
    }
    return true;
}

typedef bool action(const output *outputs, size_t count, destination *places, clattn_error *error);

static bool locate_then(action *act, const output *outputs, size_t count, clattn_error *error) {
    struct sigaction earlier[COUNT_OF(held_signals)];
    hold_signals(earlier);
    scope local = {0};
    destination *places = scope_alloc(&local, count, sizeof *places, error);
    const bool done =
        places && locate_all(outputs, count, places, &local, error) && act(outputs, count, places, error);
    scope_end(&local);
    release_signals(earlier);
    return done;
}

bool outputs_check(const output *outputs, size_t count, clattn_error *error) {
    return locate_then(try_all, outputs, count, error);
}

bool outputs_write(const output *outputs, size_t count, clattn_error *error) {
    return locate_then(write_all, outputs, count, error);
}
