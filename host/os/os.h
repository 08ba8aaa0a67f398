/* What the operating system provides: posix.c or windows.c. Text and paths are UTF-8. A function that fails
 * sets errno. */
#ifndef CLATTN_OS_OS_H
#define CLATTN_OS_OS_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#include "host/os/compiler.h"

#ifdef _WIN32
typedef struct os_mutex {
    void *srw_lock; /* <windows.h> stays out of headers: it defines OUT, OPTIONAL and many more */
} os_mutex;

typedef struct os_signals {
    char unused;
} os_signals;

#define OS_SEPARATORS "\\/"
#define OS_HOME_VARIABLE "LOCALAPPDATA"
#define OS_CACHE_IN_HOME "clattn"
#else
#include <pthread.h>
#include <signal.h>

typedef pthread_mutex_t os_mutex;

typedef struct os_signals {
    struct sigaction actions[32]; /* by number, without the real-time signals */
} os_signals;

#define OS_SEPARATORS "/"
#define OS_HOME_VARIABLE "HOME"
#define OS_CACHE_IN_HOME ".cache/clattn"
#endif

void os_mutex_init(os_mutex *mutex);
void os_mutex_destroy(os_mutex *mutex);
void os_mutex_lock(os_mutex *mutex);
void os_mutex_unlock(os_mutex *mutex);

/* From a clock that never goes back. */
double os_seconds(void);

/* As vsnprintf, with a decimal point in every locale. */
VPRINTF_LIKE(3) int os_format(char *buffer, size_t capacity, const char *format, va_list values);

/* Sets `value` to a copy, which the caller frees, or to NULL if the variable is absent or empty. Returns
 * false if memory ran out. */
bool os_environment(const char *name, char **value);

/* A driver may take signals when it loads or compiles, as PoCL's LLVM does. Restoring gives back those that
 * the program handled or ignored when they were saved. SIGFPE stays with the driver, whose kernels need it to
 * survive a division by zero. */
void os_save_signals(os_signals *saved);
void os_restore_signals(const os_signals *saved);

/* A regular file's contents, with a zero byte after them, which the caller frees. NULL also for a file of
 * more than `most` bytes. */
char *os_read_file(const char *path, size_t most, size_t *bytes);

/* Writes a new file through to the disk, or leaves none. Fails with EEXIST if the name is taken. */
bool os_create_file(const char *path, const void *contents, size_t bytes);

/* Replaces `to`, if it exists, in one step. */
bool os_rename(const char *from, const char *to);

/* For cleaning up after a failure: it leaves errno alone. */
void os_remove(const char *path);

/* Succeeds also if something has that name already. */
bool os_make_folder(const char *path);

/* Whether a file or a folder is writable or absent. */
bool os_may_write(const char *path);

/* Creates the file if need be, and waits until no other thread or process holds its lock. Returns what
 * os_unlock_file takes, or -1. */
int os_lock_file(const char *path);
void os_unlock_file(int lock);

#endif
