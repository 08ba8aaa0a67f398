#include "host/os/windows.h"

#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "host/os/os.h"

static int errno_of(DWORD code) {
    switch (code) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_BAD_NETPATH:
    case ERROR_BAD_NET_NAME:
        return ENOENT;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS:
        return EEXIST;
    case ERROR_ACCESS_DENIED:
    case ERROR_SHARING_VIOLATION:
    case ERROR_LOCK_VIOLATION:
        return EACCES;
    case ERROR_WRITE_PROTECT:
        return EROFS;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
        return ENOSPC;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY:
        return ENOMEM;
    case ERROR_DIRECTORY:
        return ENOTDIR;
    case ERROR_FILENAME_EXCED_RANGE:
        return ENAMETOOLONG;
    case ERROR_NO_UNICODE_TRANSLATION:
        return EILSEQ;
    case ERROR_INVALID_NAME:
    case ERROR_BAD_PATHNAME:
        return EINVAL;
    default:
        return EIO;
    }
}

bool os_failed(void) {
    errno = errno_of(GetLastError());
    return false;
}

/* For the length that a Windows function asks for, which is 0 if it has failed. */
static void *allocate_text(size_t length, size_t character_bytes) {
    return length || os_failed() ? calloc(length, character_bytes) : NULL;
}

wchar_t *os_widen(const char *text) {
    const int length = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, NULL, 0);
    wchar_t *wide = allocate_text((size_t)length, sizeof *wide);
    if (wide)
        MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, length);
    return wide;
}

char *os_narrow(const wchar_t *text) {
    const int length = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
    char *narrow = allocate_text((size_t)length, 1);
    if (narrow)
        WideCharToMultiByte(CP_UTF8, 0, text, -1, narrow, length, NULL, NULL);
    return narrow;
}

/* C:\a becomes \\?\C:\a, and \\server\a becomes \\?\UNC\server\a. `path` must have room for that. */
static void lift_length_limit(wchar_t *path) {
    const bool is_remote = path[0] == L'\\';
    if (is_remote && (path[2] == L'?' || path[2] == L'.'))
        return;
    const wchar_t *prefix = is_remote ? L"\\\\?\\UNC" : L"\\\\?\\";
    wmemmove(path + wcslen(prefix), path + is_remote, wcslen(path + is_remote) + 1);
    wmemcpy(path, prefix, wcslen(prefix));
}

wchar_t *os_wide_path(const char *path) {
    enum { PREFIX_ROOM = 8, LONGEST_FOLDER = MAX_PATH - 12 };
    wchar_t *given = os_widen(path), *full = NULL;
    const DWORD length = given ? GetFullPathNameW(given, 0, NULL, NULL) : 0;
    if (given && (length || os_failed()))
        full = calloc(length + PREFIX_ROOM, sizeof *full);
    if (full && GetFullPathNameW(given, length, full, NULL) >= LONGEST_FOLDER)
        lift_length_limit(full);
    free(given);
    return full;
}

HANDLE os_open(const char *path, DWORD access, DWORD creation) {
    const DWORD sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    wchar_t *wide = os_wide_path(path);
    HANDLE file =
        wide ? CreateFileW(wide, access, sharing, NULL, creation, FILE_FLAG_BACKUP_SEMANTICS, NULL) : NULL;
    const bool opened = file != INVALID_HANDLE_VALUE || os_failed();
    free(wide);
    return opened ? file : NULL;
}

_Static_assert(sizeof(os_mutex) == sizeof(SRWLOCK), "os_mutex stands for an SRWLOCK");

void os_mutex_init(os_mutex *mutex) {
    InitializeSRWLock((SRWLOCK *)mutex);
}

void os_mutex_destroy(os_mutex *mutex) {
    (void)mutex;
}

void os_mutex_lock(os_mutex *mutex) {
    AcquireSRWLockExclusive((SRWLOCK *)mutex);
}

void os_mutex_unlock(os_mutex *mutex) {
    ReleaseSRWLockExclusive((SRWLOCK *)mutex);
}

double os_seconds(void) {
    LARGE_INTEGER ticks, frequency;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&frequency);
    return (double)ticks.QuadPart / (double)frequency.QuadPart;
}

/* The old msvcrt.dll has no locales for single threads. There, the program's own decimal sign stays. */
int os_format(char *buffer, size_t capacity, const char *format, va_list values) {
    const bool has_point = strcmp(localeconv()->decimal_point, ".") == 0;
    const int mode = has_point ? -1 : _configthreadlocale(_ENABLE_PER_THREAD_LOCALE);
    char *previous = mode == -1 ? NULL : strdup(setlocale(LC_NUMERIC, NULL));
    if (previous)
        setlocale(LC_NUMERIC, "C");
    const int length = vsnprintf(buffer, capacity, format, values);
    if (previous)
        setlocale(LC_NUMERIC, previous);
    if (mode != -1)
        _configthreadlocale(mode);
    free(previous);
    return length;
}

/* Not _wgetenv: each C library in a process has its own copy, which misses what the others set. */
bool os_environment(const char *name, char **value) {
    enum { LONGEST_VALUE = 32768 };
    wchar_t *wide_name = os_widen(name), *text = calloc(LONGEST_VALUE, sizeof *text);
    const bool allocated = wide_name && text;
    const bool is_set = allocated && GetEnvironmentVariableW(wide_name, text, LONGEST_VALUE) > 0 && *text;
    *value = is_set ? os_narrow(text) : NULL;
    free(text);
    free(wide_name);
    return allocated && (*value || !is_set);
}

/* Drivers take no signals here. */
void os_save_signals(os_signals *saved) {
    *saved = (os_signals){0};
}

void os_restore_signals(const os_signals *saved) {
    (void)saved;
}

static DWORD at_most_a_gibibyte(size_t bytes) {
    return bytes < 1U << 30 ? (DWORD)bytes : 1U << 30;
}

static char *read_open_file(HANDLE file, size_t most, size_t *bytes) {
    BY_HANDLE_FILE_INFORMATION status;
    if (GetFileType(file) != FILE_TYPE_DISK || !GetFileInformationByHandle(file, &status) ||
        status.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) {
        errno = EINVAL;
        return NULL;
    }
    const ULONGLONG size = (ULONGLONG)status.nFileSizeHigh << 32 | status.nFileSizeLow;
    if (size > most) {
        errno = EFBIG;
        return NULL;
    }
    char *contents = calloc((size_t)size + 1, 1);
    *bytes = 0;
    for (DWORD got = 1; contents && got > 0; *bytes += got) {
        if (!ReadFile(file, contents + *bytes, at_most_a_gibibyte((size_t)size - *bytes), &got, NULL)) {
            os_failed();
            free(contents);
            return NULL;
        }
    }
    return contents;
}

char *os_read_file(const char *path, size_t most, size_t *bytes) {
    HANDLE file = os_open(path, GENERIC_READ, OPEN_EXISTING);
    if (!file)
        return NULL;
    char *contents = read_open_file(file, most, bytes);
    CloseHandle(file);
    return contents;
}

static bool write_all(HANDLE file, const char *contents, size_t bytes) {
    DWORD put = 0;
    for (size_t done = 0; done < bytes; done += put)
        if (!WriteFile(file, contents + done, at_most_a_gibibyte(bytes - done), &put, NULL))
            return os_failed();
    return FlushFileBuffers(file) || os_failed();
}

bool os_create_file(const char *path, const void *contents, size_t bytes) {
    HANDLE file = os_open(path, GENERIC_WRITE, CREATE_NEW);
    if (!file)
        return false;
    const bool written = write_all(file, contents, bytes);
    CloseHandle(file);
    if (!written)
        os_remove(path);
    return written;
}

/* A file cannot be replaced while it is open, as it is for a moment in each reader and virus scanner. */
static bool move_once_closed(const wchar_t *from, const wchar_t *to) {
    enum { ATTEMPTS = 200, PAUSE_MILLISECONDS = 5 };
    for (int attempt = 1; !MoveFileExW(from, to, MOVEFILE_REPLACE_EXISTING); attempt++) {
        os_failed();
        if (errno != EACCES || attempt == ATTEMPTS)
            return false;
        Sleep(PAUSE_MILLISECONDS);
    }
    return true;
}

bool os_rename(const char *from, const char *to) {
    wchar_t *wide_from = os_wide_path(from), *wide_to = os_wide_path(to);
    const bool moved = wide_from && wide_to && move_once_closed(wide_from, wide_to);
    free(wide_to);
    free(wide_from);
    return moved;
}

void os_remove(const char *path) {
    const int cause = errno;
    wchar_t *wide = os_wide_path(path);
    if (wide)
        DeleteFileW(wide);
    free(wide);
    errno = cause;
}

bool os_make_folder(const char *path) {
    wchar_t *wide = os_wide_path(path);
    const bool made = wide && (GetFileAttributesW(wide) != INVALID_FILE_ATTRIBUTES ||
                               CreateDirectoryW(wide, NULL) || os_failed() || errno == EEXIST);
    free(wide);
    return made;
}

/* For a folder, this right is that of adding files. */
bool os_may_write(const char *path) {
    HANDLE file = os_open(path, FILE_WRITE_DATA, OPEN_EXISTING);
    if (file)
        CloseHandle(file);
    return file || errno == ENOENT;
}

/* Windows promises that a handle fits in 32 bits. */
int os_lock_file(const char *path) {
    HANDLE file = os_open(path, GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS);
    if (!file)
        return -1;
    if (LockFileEx(file, LOCKFILE_EXCLUSIVE_LOCK, 0, 1, 0, &(OVERLAPPED){0}))
        return HandleToLong(file);
    os_failed();
    CloseHandle(file);
    return -1;
}

void os_unlock_file(int lock) {
    if (lock < 0)
        return;
    HANDLE file = LongToHandle(lock); /* NOLINT(performance-no-int-to-ptr) */
    UnlockFileEx(file, 0, 1, 0, &(OVERLAPPED){0});
    CloseHandle(file);
}
