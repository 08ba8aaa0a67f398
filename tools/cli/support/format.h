/* Values as text. Each function returns its text by value, so that several fit in one printf. */
#ifndef CLI_FORMAT_H
#define CLI_FORMAT_H

#include <stdint.h>

typedef struct formatted {
    char text[1024];
} formatted;

/* "1.5 GiB" */
formatted format_bytes(double bytes);

/* "1,048,576" */
formatted format_count(uint64_t count);

/* A JSON string with its quotes. Text that does not fit is cut. */
formatted format_json(const char *text);

#endif
