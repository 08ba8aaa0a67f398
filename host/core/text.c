#include "host/core/text.h"

#include <string.h>

bool append_text(char *buffer, size_t capacity, const char *format, ...) {
    const size_t used = strlen(buffer);
    va_list values;
    va_start(values, format);
    const bool whole = format_text(buffer + used, capacity - used, format, values);
    va_end(values);
    return whole;
}

bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static int lower_case(char c) {
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

const char *skip_ignoring_case(const char *text, const char *start) {
    for (; *start; text++, start++)
        if (lower_case(*text) != lower_case(*start))
            return NULL;
    return text;
}

bool contains_ignoring_case(const char *text, const char *part) {
    while (*text && !skip_ignoring_case(text, part))
        text++;
    return *text || !*part;
}

bool equal_ignoring_case(const char *a, const char *b) {
    return strlen(a) == strlen(b) && contains_ignoring_case(a, b);
}

bool has_word(const char *list, const char *word) {
    const size_t length = strlen(word);
    for (const char *at = strstr(list, word); at; at = strstr(at + 1, word))
        if ((at == list || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

static bool in_identifier(char c) {
    return c == '_' || (c >= '0' && c <= '9') || (lower_case(c) >= 'a' && lower_case(c) <= 'z');
}

bool mentions(const char *code, const char *name) {
    for (const char *at = strstr(code, name); at; at = strstr(at + 1, name))
        if ((at == code || !in_identifier(at[-1])) && !in_identifier(at[strlen(name)]))
            return true;
    return false;
}

bool read_count(const char **text, int *count) {
    const size_t digits = strspn(*text, "0123456789");
    if (digits == 0 || digits > 9)
        return false;
    *count = 0;
    for (size_t n = 0; n < digits; n++)
        *count = *count * 10 + (*(*text)++ - '0');
    return true;
}
