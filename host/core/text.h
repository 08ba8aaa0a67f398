/* Small string helpers that no locale affects. */
#ifndef CLATTN_CORE_TEXT_H
#define CLATTN_CORE_TEXT_H

#include "host/core/error.h"

/* Appends to the string in `buffer`. Returns false if it had to be cut. */
PRINTF_LIKE(3) bool append_text(char *buffer, size_t capacity, const char *format, ...);

bool starts_with(const char *text, const char *start);

/* What follows `start` in `text`, or NULL if the text starts otherwise. */
const char *skip_ignoring_case(const char *text, const char *start);
bool contains_ignoring_case(const char *text, const char *part);
bool equal_ignoring_case(const char *a, const char *b);

/* Whether `word` is one of the words of a list separated by spaces. */
bool has_word(const char *list, const char *word);

/* Whether `name` is one of the identifiers in some C code. */
bool mentions(const char *code, const char *name);

/* Reads decimal digits at *text and moves past them. Returns false if there are none, or more than nine. */
bool read_count(const char **text, int *count);

#endif
