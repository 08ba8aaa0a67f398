#include "system/destination.h"

#include "host/os/os.h"
#include "host/os/windows.h"

#include <errno.h>
#include <io.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

static bool failed_with(int code) {
    errno = code;
    return false;
}

static bool keep_path(const wchar_t *wide, destination *where) {
    char *path = os_narrow(wide);
    const bool kept =
        path && (snprintf(where->path, PATH_BYTES, "%s", path) < PATH_BYTES || failed_with(ENAMETOOLONG));
    free(path);
    return kept;
}

static bool locate_file(const char *path, const wchar_t *full, destination *where) {
    HANDLE file = os_open(path, 0, OPEN_EXISTING);
    if (!file)
        return errno == ENOENT && keep_path(full, where);
    wchar_t resolved[PATH_BYTES];
    const DWORD length = GetFinalPathNameByHandleW(file, resolved, PATH_BYTES, 0);
    CloseHandle(file);
    if (GetFileAttributesW(full) & FILE_ATTRIBUTE_DIRECTORY)
        return failed_with(EISDIR);
    return os_may_write(path) && keep_path(length > 0 && length < PATH_BYTES ? resolved : full, where);
}

/* The full name of a pipe, or of a device such as NUL, starts with \\.\ */
bool destination_locate(const char *path, destination *where) {
    wchar_t *full = os_wide_path(path);
    if (!full)
        return false;
    where->kind = wcsncmp(full, L"\\\\.\\", 4) == 0 ? STREAM : REPLACED;
    const bool located = where->kind == STREAM || locate_file(path, full, where);
    free(full);
    return located;
}

bool destination_is_same(const destination *a, const destination *b) {
    wchar_t *first = os_widen(a->path), *second = os_widen(b->path);
    const bool same = first && second && CompareStringOrdinal(first, -1, second, -1, TRUE) == CSTR_EQUAL;
    free(second);
    free(first);
    return same;
}

static bool create_temporary(destination *where) {
    const int folder_length = (int)(strrchr(where->path, '\\') + 1 - where->path);
    for (unsigned attempt = 0;; attempt++) {
        const int length =
            snprintf(where->temporary, PATH_BYTES, "%.*s.clattn-%u", folder_length, where->path, attempt);
        if (length < PATH_BYTES ? os_create_file(where->temporary, "", 0) : failed_with(ENAMETOOLONG))
            return true;
        where->temporary[0] = '\0';
        if (errno != EEXIST)
            return false;
    }
}

FILE *destination_open(const char *path, destination *where) {
    if (where->kind == REPLACED && !create_temporary(where))
        return NULL;
    wchar_t *wide = os_wide_path(where->kind == REPLACED ? where->temporary : path);
    FILE *file = wide ? _wfopen(wide, L"wb") : NULL;
    free(wide);
    return file;
}

bool destination_sync(FILE *file) {
    return _commit(_fileno(file)) == 0;
}

static volatile sig_atomic_t interrupted;

static BOOL WINAPI hold_interrupt(DWORD event) {
    const bool is_key = event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT;
    interrupted |= is_key;
    return is_key;
}

void hold_signals(void) {
    SetConsoleCtrlHandler(hold_interrupt, TRUE);
}

void release_signals(void) {
    SetConsoleCtrlHandler(hold_interrupt, FALSE);
    if (interrupted)
        ExitProcess(CONTROL_C_EXIT);
}

bool a_signal_waits(void) {
    return interrupted;
}
