/* Where an output goes, in the operating system's terms. A function that fails sets errno. */
#ifndef CLI_DESTINATION_H
#define CLI_DESTINATION_H

#include <stdbool.h>
#include <stdio.h>

enum { PATH_BYTES = 4096 };

typedef struct destination {
    enum { UNWANTED, REPLACED, STREAM, STANDARD_OUTPUT } kind;
    unsigned permissions;       /* where the system has such bits */
    char path[PATH_BYTES];      /* absolute and without links, if the kind is REPLACED */
    char temporary[PATH_BYTES]; /* empty unless that file exists */
} destination;

bool destination_locate(const char *path, destination *where);

/* For two of the kind REPLACED. */
bool destination_is_same(const destination *a, const destination *b);

/* For one of the kind REPLACED, this creates the temporary. */
FILE *destination_open(const char *path, destination *where);

/* Waits until what has been flushed is on the disk. */
bool destination_sync(FILE *file);

/* Between these two, a signal that would end the process waits. */
void hold_signals(void);
void release_signals(void);
bool a_signal_waits(void);

#endif
