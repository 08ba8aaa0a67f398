#include "system/system.h"

#include "host/os/compiler.h"
#include "host/os/windows.h"

#include <fcntl.h>
#include <io.h>
#include <locale.h>
#include <malloc.h>
#include <shellapi.h>
#include <stdlib.h>
#include <string.h>

static UINT earlier_code_page;

/* The console outlives the process. */
static void restore_code_page(void) {
    fflush(NULL);
    SetConsoleOutputCP(earlier_code_page);
}

/* Those that main receives have lost every character outside the user's code page. */
static const char *const *read_arguments(int *count) {
    static const char **arguments; /* they last as long as the process */
    wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), count);
    arguments = wide ? calloc((size_t)*count + 1, sizeof *arguments) : NULL;
    int converted = 0;
    while (arguments && converted < *count && (arguments[converted] = os_narrow(wide[converted])))
        converted++;
    LocalFree(wide);
    return converted == *count ? arguments : NULL;
}

const char *const *system_start(int *count, const char *const *arguments) {
    (void)arguments;
    _configthreadlocale(_ENABLE_PER_THREAD_LOCALE); /* a driver may set a locale with a decimal comma */
    earlier_code_page = GetConsoleOutputCP();
    if (earlier_code_page && SetConsoleOutputCP(CP_UTF8))
        atexit(restore_code_page);
    return read_arguments(count);
}

/* GetVersionEx gives a program without a manifest the number of Windows 8. */
void system_print_name(FILE *file) {
    typedef LONG WINAPI version_getter(OSVERSIONINFOW *);
    OSVERSIONINFOW version = {.dwOSVersionInfoSize = sizeof version};
    const char *why;
    version_getter *get_version = (version_getter *)system_load_function("ntdll.dll", "RtlGetVersion", &why);
    if (get_version)
        get_version(&version);
    fprintf(file, "Windows %lu.%lu.%lu %s", version.dwMajorVersion, version.dwMinorVersion,
            version.dwBuildNumber, HOST_IS_ARM64 ? "aarch64" : "x86_64");
}

bool system_can_redraw(void) {
    HANDLE console = GetStdHandle(STD_ERROR_HANDLE);
    DWORD mode;
    return GetConsoleMode(console, &mode) &&
           SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

double system_memory_bytes(void) {
    MEMORYSTATUSEX status = {.dwLength = sizeof status};
    return GlobalMemoryStatusEx(&status) ? (double)status.ullTotalPhys : 0;
}

void *system_alloc_pages(size_t bytes) {
    return _aligned_malloc(bytes, PAGE_BYTES);
}

void system_free_pages(void *memory) {
    _aligned_free(memory);
}

FILE *system_open_input(const char *path) {
    wchar_t *wide = os_wide_path(path);
    FILE *file = wide ? _wfopen(wide, L"rb") : NULL;
    free(wide);
    return file;
}

bool system_file_size(FILE *file, uint64_t *bytes) {
    HANDLE handle = (HANDLE)_get_osfhandle(_fileno(file)); /* NOLINT(performance-no-int-to-ptr) */
    LARGE_INTEGER size;
    if (GetFileType(handle) != FILE_TYPE_DISK || !GetFileSizeEx(handle, &size))
        return false;
    *bytes = (uint64_t)size.QuadPart;
    return true;
}

/* Windows has no streams in memory, and tmpfile wants to write at the drive's root. */
bool text_stream_open(text_stream *stream) {
    wchar_t folder[MAX_PATH + 1], path[MAX_PATH];
    const bool named = GetTempPathW(MAX_PATH + 1, folder) && GetTempFileNameW(folder, L"cla", 0, path);
    stream->file = named || os_failed() ? _wfopen(path, L"w+bTD") : NULL; /* D deletes it on closing */
    return stream->file != NULL;
}

char *text_stream_close(text_stream *stream) {
    const long length = fflush(stream->file) == 0 && !ferror(stream->file) ? ftell(stream->file) : -1;
    char *text = length >= 0 ? calloc((size_t)length + 1, 1) : NULL;
    rewind(stream->file);
    if (text && fread(text, 1, (size_t)length, stream->file) != (size_t)length) {
        free(text);
        text = NULL;
    }
    fclose(stream->file);
    return text;
}

any_function *system_load_function(const char *library, const char *name, const char **why) {
    static char message[200];
    HMODULE loaded = LoadLibraryA(library);
    any_function *function = loaded ? (any_function *)GetProcAddress(loaded, name) : NULL;
    snprintf(message, sizeof message, "%s cannot be loaded (Windows error %lu)", library, GetLastError());
    *why = message;
    return function;
}
