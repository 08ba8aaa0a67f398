/* Finds the name that a mistyped word was meant to be. */
#ifndef CLI_SPELLING_H
#define CLI_SPELLING_H

#include <stddef.h>

/* Starts with only the word and its length set. */
typedef struct guess {
    const char *word;
    size_t length;
    const char *meant; /* the closest name so far; NULL while none is close enough */
    size_t edits;
} guess;

void guess_consider(guess *best, const char *name);

#endif
