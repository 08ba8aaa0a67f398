/* What the command line needs of the operating system beyond host/os/os.h, on the same terms. */
#ifndef CLI_SYSTEM_H
#define CLI_SYSTEM_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Prepares the process, and returns main's arguments in UTF-8; or NULL if memory ran out. */
const char *const *system_start(int *count, const char *const *arguments);

/* Its name, release and processor. */
void system_print_name(FILE *file);

/* Whether standard error is a terminal that takes escape codes. */
bool system_can_redraw(void);

/* The physical memory, or 0 if that is unknown. */
double system_memory_bytes(void);

enum { PAGE_BYTES = 4096 };

void *system_alloc_pages(size_t bytes);
void system_free_pages(void *memory);

/* For reading bytes. */
FILE *system_open_input(const char *path);

/* Fails for a pipe or a device. */
bool system_file_size(FILE *file, uint64_t *bytes);

/* A file that becomes a string. Closing returns that, for the caller to free, or NULL on failure. */
typedef struct text_stream {
    FILE *file;
    char *text;
    size_t length;
} text_stream;

bool text_stream_open(text_stream *stream);
char *text_stream_close(text_stream *stream);

/* Loads a library for good, and finds a function in it. On failure it returns NULL and says why. */
typedef void any_function(void);
any_function *system_load_function(const char *library, const char *name, const char **why);

#endif
