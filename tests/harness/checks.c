#include "harness/checks.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

clattn_error last_error;

void fail_at(const char *file, int line, const char *pattern, ...) {
    va_list values;
    va_start(values, pattern);
    vprint_error(pattern, values);
    va_end(values);
    print_error("\n");
    _fail(file, line);
    abort();
}

static bool is_word_character(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

void check_mention(const char *text, const char *words, const char *file, int line) {
    for (const char *at = strstr(text, words); at; at = strstr(at + 1, words))
        if ((at == text || !is_word_character(at[-1])) && !is_word_character(at[strlen(words)]))
            return;
    fail_at(file, line, "\"%s\" does not mention \"%s\"", text, words);
}

void check_number(const char *text, uint64_t number, const char *file, int line) {
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRIu64, number);
    check_mention(text, digits, file, line);
}

void check_status(clattn_status got, clattn_status wanted, const char *words, const char *file, int line) {
    if (got != wanted)
        fail_at(file, line, "status %d, expected %d: %s", got, wanted,
                got ? last_error.message : "the call succeeded");
    if (got == CLATTN_OK)
        return;
    if (last_error.status != got)
        fail_at(file, line, "status %d was returned, but the error holds %d", got, last_error.status);
    check_mention(last_error.message, words, file, line);
    last_error.status = CLATTN_OK; /* so that the next refusal cannot pass on this one's sentence */
}
