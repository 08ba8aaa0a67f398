/* Between the project's UTF-8 and errno, and Windows' UTF-16 and error codes. */
#ifndef CLATTN_OS_WINDOWS_H
#define CLATTN_OS_WINDOWS_H

#include <stdbool.h>

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

/* Sets errno from the last Windows call's error, and returns false. */
bool os_failed(void);

/* The caller frees the results. On failure they are NULL, and errno is set. */
wchar_t *os_widen(const char *text);
char *os_narrow(const wchar_t *text);

/* Absolute, and in the form that is not limited to 260 characters if it needs to be. */
wchar_t *os_wide_path(const char *path);

/* CreateFileW, for a file or a folder that others may use meanwhile. NULL on failure, with errno set. */
HANDLE os_open(const char *path, DWORD access, DWORD creation);

#endif
