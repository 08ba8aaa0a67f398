#include "support/spelling.h"

#include "support/failure.h"

#include <ctype.h>
#include <string.h>

enum { MAX_NAME = 32 };

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

/* Insertions, deletions, replacements and swaps of neighbours count one each. */
static size_t count_edits(const char *a, size_t a_length, const char *b, size_t b_length) {
    size_t edits[MAX_NAME + 1][MAX_NAME + 1];
    for (size_t i = 0; i <= a_length; i++)
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                edits[i][j] = i + j;
                continue;
            }
            edits[i][j] = least(least(edits[i - 1][j], edits[i][j - 1]) + 1,
                                edits[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                edits[i][j] = least(edits[i][j], edits[i - 2][j - 2] + 1);
        }
    return edits[a_length][b_length];
}

void guess_consider(guess *best, const char *name) {
    const size_t length = strlen(name);
    if (best->length > MAX_NAME || length > MAX_NAME)
        return;
    const size_t edits = count_edits(best->word, best->length, name, length);
    const size_t letters = length - strspn(name, "-");
    if (edits <= (letters + 3) / 3 && edits < letters && (!best->meant || edits < best->edits)) {
        best->meant = name;
        best->edits = edits;
    }
}

bool spells(const char *text, const char *name, size_t length) {
    size_t same = 0;
    while (same < length && tolower((unsigned char)text[same]) == tolower((unsigned char)name[same]))
        same++;
    return same == length && !text[same];
}

bool has_suffix(const char *path, const char *suffix) {
    const char *dot = strrchr(path, '.');
    return dot && spells(dot, suffix, strlen(suffix));
}

const char *short_type_name(const char *word) {
    static const char *const names[][2] = {{"float32", "f32"}, {"fp32", "f32"},     {"float", "f32"},
                                           {"single", "f32"},  {"float16", "f16"},  {"fp16", "f16"},
                                           {"half", "f16"},    {"bfloat16", "bf16"}};
    const char *dot = strrchr(word, '.'); /* after a module's name */
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (spells(dot ? dot + 1 : word, names[i][0], strlen(names[i][0])))
            return names[i][1];
    return word;
}
