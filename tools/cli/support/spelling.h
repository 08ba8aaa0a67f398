/* What a word that the user typed was meant to be. */
#ifndef CLI_SPELLING_H
#define CLI_SPELLING_H

#include <stdbool.h>
#include <stddef.h>

/* Starts with only the word and its length set. */
typedef struct guess {
    const char *word;
    size_t length;
    const char *meant; /* the closest name so far; NULL while none is close enough */
    size_t edits;
} guess;

void guess_consider(guess *best, const char *name);

/* Whether `text` is the first `length` characters of `name`, in either case. */
bool spells(const char *text, const char *name, size_t length);

/* In either case. The suffix starts with its dot. */
bool has_suffix(const char *path, const char *suffix);

/* "f16" for "float16", "fp16", "half", "torch.float16" and so on. Any other word comes back as it is. */
const char *short_type_name(const char *word);

#endif
