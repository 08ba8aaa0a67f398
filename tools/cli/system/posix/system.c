#include "system/system.h"

#include <dlfcn.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

/* NOLINTNEXTLINE(readability-non-const-parameter): Windows counts them again */
const char *const *system_start(int *count, const char *const *arguments) {
    (void)count;
    signal(SIGXFSZ, SIG_IGN); /* a file past its size limit becomes a write error, which cleans up */
    /* Any library in the process, such as a driver, may set a locale with a decimal comma. A thread's own
     * locale is safe from that. */
    uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
    return arguments;
}

void system_print_name(FILE *file) {
    struct utsname system = {0};
    uname(&system);
    fprintf(file, "%s %s %s", system.sysname, system.release, system.machine);
}

bool system_can_redraw(void) {
    const char *terminal = getenv("TERM");
    return isatty(STDERR_FILENO) && terminal && strcmp(terminal, "dumb") != 0;
}

double system_memory_bytes(void) {
    const double pages = (double)sysconf(_SC_PHYS_PAGES);
    return pages > 0 ? pages * (double)sysconf(_SC_PAGESIZE) : 0;
}

void *system_alloc_pages(size_t bytes) {
    void *memory;
    return posix_memalign(&memory, PAGE_BYTES, bytes) == 0 ? memory : NULL;
}

void system_free_pages(void *memory) {
    free(memory);
}

FILE *system_open_input(const char *path) {
    return fopen(path, "rb");
}

bool system_file_size(FILE *file, uint64_t *bytes) {
    struct stat status;
    if (fstat(fileno(file), &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    *bytes = (uint64_t)status.st_size;
    return true;
}

bool text_stream_open(text_stream *stream) {
    stream->text = NULL;
    stream->file = open_memstream(&stream->text, &stream->length);
    return stream->file != NULL;
}

char *text_stream_close(text_stream *stream) {
    if (fclose(stream->file) == 0)
        return stream->text;
    free(stream->text);
    return NULL;
}

any_function *system_load_function(const char *library, const char *name, const char **why) {
    void *loaded = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    void *symbol = loaded ? dlsym(loaded, name) : NULL;
    *why = dlerror();
    any_function *function;
    memcpy(&function, &symbol, sizeof function); /* ISO C has no cast for this */
    return function;
}
