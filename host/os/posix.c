#include "host/os/os.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

/* Unlike pthread_mutex_init, this cannot fail. */
void os_mutex_init(os_mutex *mutex) {
    *mutex = (os_mutex)PTHREAD_MUTEX_INITIALIZER;
}

void os_mutex_destroy(os_mutex *mutex) {
    pthread_mutex_destroy(mutex);
}

void os_mutex_lock(os_mutex *mutex) {
    pthread_mutex_lock(mutex);
}

void os_mutex_unlock(os_mutex *mutex) {
    pthread_mutex_unlock(mutex);
}

double os_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

int os_format(char *buffer, size_t capacity, const char *format, va_list values) {
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), previous = uselocale(plain);
    const int length = vsnprintf(buffer, capacity, format, values);
    uselocale(previous);
    if (plain)
        freelocale(plain);
    return length;
}

bool os_environment(const char *name, char **value) {
    const char *text = getenv(name);
    const bool is_set = text && *text;
    *value = is_set ? strdup(text) : NULL;
    return *value || !is_set;
}

enum { SIGNAL_COUNT = sizeof(os_signals) / sizeof(struct sigaction) };

void os_save_signals(os_signals *saved) {
    for (int number = 1; number < SIGNAL_COUNT; number++)
        if (sigaction(number, NULL, &saved->actions[number]) != 0)
            saved->actions[number].sa_handler = SIG_DFL;
}

void os_restore_signals(const os_signals *saved) {
    for (int number = 1; number < SIGNAL_COUNT; number++) {
        const struct sigaction *own = &saved->actions[number];
        struct sigaction current;
        if (number != SIGFPE && own->sa_handler != SIG_DFL && sigaction(number, NULL, &current) == 0 &&
            current.sa_handler != own->sa_handler)
            sigaction(number, own, NULL);
    }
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

char *os_read_file(const char *path, size_t most, size_t *bytes) {
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return NULL;
    char *contents = read_open_file(file, most, bytes);
    close(file);
    return contents;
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

bool os_create_file(const char *path, const void *contents, size_t bytes) {
    const int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0)
        return false;
    const bool written = write_all(file, contents, bytes);
    if (close(file) == 0 && written)
        return true;
    os_remove(path);
    return false;
}

bool os_rename(const char *from, const char *to) {
    return rename(from, to) == 0;
}

void os_remove(const char *path) {
    const int cause = errno;
    unlink(path);
    errno = cause;
}

bool os_make_folder(const char *path) {
    return faccessat(AT_FDCWD, path, F_OK, AT_EACCESS) == 0 || mkdir(path, 0777) == 0 || errno == EEXIST;
}

bool os_may_write(const char *path) {
    return faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0 || errno == ENOENT;
}

/* Not lockf: its locks belong to a process, and do not keep that process's threads apart. */
int os_lock_file(const char *path) {
    const int lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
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

void os_unlock_file(int lock) {
    if (lock < 0)
        return;
    flock(lock, LOCK_UN); /* closing is not enough if the process has forked meanwhile */
    close(lock);
}
