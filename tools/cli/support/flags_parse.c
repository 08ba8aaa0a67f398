#include "support/flags.h"

#include "support/spelling.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool parse_int(const flag *row, const char *text, size_t length, int32_t *value, clattn_error *error) {
    const size_t sign = text[0] == '-' || text[0] == '+';
    if (length == sign || strspn(text + sign, "0123456789") != length - sign)
        return refuse(error, "'%.*s' is not a whole number", (int)length, text);
    int64_t magnitude = 0;
    for (size_t i = sign; i < length && magnitude <= UINT32_MAX; i++)
        magnitude = 10 * magnitude + (text[i] - '0');
    const int64_t number = text[0] == '-' ? -magnitude : magnitude;
    if (number < row->min)
        return refuse(error, "must be at least %d, not %.*s", row->min, (int)length, text);
    if (number > row->max)
        return refuse(error, "must be at most %d, not %.*s", row->max, (int)length, text);
    *value = (int32_t)number;
    return true;
}

static bool parse_bits(const char *text, optional_bits *bits, clattn_error *error) {
    errno = 0;
    *bits = (optional_bits){true, strtoull(text, NULL, 10)};
    if (errno != 0 || text[strspn(text, "0123456789")])
        return refuse(error, "'%s' is not a whole number from 0 to %" PRIu64, text, UINT64_MAX);
    return true;
}

/* Counts the list's numbers, and stores them unless `values` is NULL. */
static bool scan_list(const flag *row, const char *text, int32_t *values, size_t *count,
                      clattn_error *error) {
    static const flag repetition = {.min = 1, .max = MAX_LIST_LENGTH};
    for (*count = 0;; text++) {
        const size_t length = strcspn(text, ","), value_length = strcspn(text, ",x");
        int32_t value, times = 1;
        if (!parse_int(row, text, value_length, &value, error))
            return false;
        if (value_length < length &&
            !parse_int(&repetition, text + value_length + 1, length - value_length - 1, &times, error))
            return blame(error, "the count in '%.*s'", (int)length, text);
        for (int32_t i = 0; values && i < times; i++)
            values[*count + (size_t)i] = value;
        *count += (size_t)times;
        if (*count > MAX_LIST_LENGTH)
            return refuse(error, "has more than %d numbers", MAX_LIST_LENGTH);
        text += length;
        if (!*text)
            return true;
    }
}

static bool parse_list(const flag *row, const char *text, int_list *list, scope *owner, clattn_error *error) {
    if (!scan_list(row, text, NULL, &list->count, error))
        return false;
    int32_t *values = scope_alloc(owner, list->count, sizeof *values, error);
    list->values = values;
    return values && scan_list(row, text, values, &list->count, error);
}

static bool parse_real(const char *text, optional_real *real, clattn_error *error) {
    char *end;
    const double number = strtod(text, &end);
    if (end == text || *end || !isfinite(number))
        return refuse(error, "'%s' is not a finite number", text);
    if (fabs(number) > FLT_MAX || (number != 0 && (float)number == 0))
        return refuse(error, "%s lies outside the range of float32", text);
    *real = (optional_real){true, (float)number};
    return true;
}

const char *flag_choice_word(const flag *choice, int32_t value, size_t *length) {
    const char *word = choice->value_name;
    for (int32_t candidate = choice->min;; candidate++, word += *length + 1) {
        *length = strcspn(word, "|");
        if (candidate == value)
            return word;
        if (!word[*length])
            return NULL;
    }
}

static bool parse_choice(const flag *row, const char *text, int32_t *value, clattn_error *error) {
    const char *word;
    size_t length;
    for (*value = row->min; (word = flag_choice_word(row, *value, &length)); ++*value)
        if (spells(text, word, length) || spells(short_type_name(text), word, length))
            return true;
    return refuse(error, "'%s' is not one of %s", text, row->value_name);
}

/* `text` is NULL if the flag came without a value. */
static bool store(const flag *row, const char *text, void *field, scope *owner, clattn_error *error) {
    if (row->kind == FLAG_SWITCH) {
        *(bool *)field = true;
        return !text || refuse(error, "takes no value");
    }
    if (!text || !*text)
        return refuse(error, "needs a value: %s %s", row->name, row->value_name);
    optional_int *number = field;
    switch (row->kind) {
    case FLAG_INT:
        number->given = true;
        return parse_int(row, text, strlen(text), &number->value, error);
    case FLAG_CHOICE:
        number->given = true;
        return parse_choice(row, text, &number->value, error);
    case FLAG_REAL:
        return parse_real(text, field, error);
    case FLAG_BITS:
        return parse_bits(text, field, error);
    case FLAG_LIST:
        return parse_list(row, text, field, owner, error);
    default:
        *(const char **)field = text;
        return true;
    }
}

const flag *flags_find(const flag_section *sections, const char *name, size_t length, size_t *offset) {
    for (const flag_section *section = sections; section->flags; section++)
        for (const flag *row = section->flags; row->name; row++)
            if (strlen(row->name) == length && strncmp(row->name, name, length) == 0) {
                *offset = section->offset + row->offset;
                return row;
            }
    return NULL;
}

static bool refuse_unknown(const flag_section *sections, const char *word, size_t length,
                           clattn_error *error) {
    guess best = {.word = word, .length = length};
    for (const flag_section *section = sections; section->flags; section++)
        for (const flag *row = section->flags; row->name; row++)
            guess_consider(&best, row->name);
    const char *what = word[0] == '-' ? "unknown flag" : "unexpected word";
    if (best.meant)
        return refuse(error, "%s '%.*s'; did you mean %s?", what, (int)length, word, best.meant);
    return refuse(error, "%s '%.*s'; --help lists the flags", what, (int)length, word);
}

static bool check_required(const flag_section *sections, const char *options, clattn_error *error) {
    for (const flag_section *section = sections; section->flags; section++)
        for (const flag *row = section->flags; row->name; row++)
            if (row->required && !*(const char *const *)(options + section->offset + row->offset))
                return refuse(error, "%s %s is required; --help shows examples", row->name, row->value_name);
    return true;
}

bool flags_parse(const flag_section *sections, size_t count, const char *const *words, void *options,
                 scope *owner, clattn_error *error) {
    for (size_t i = 0; i < count; i++) {
        const size_t length = strcspn(words[i], "=");
        size_t offset;
        const flag *row = flags_find(sections, words[i], length, &offset);
        if (!row)
            return refuse_unknown(sections, words[i], length, error);
        const char *text = words[i][length] ? &words[i][length + 1] : NULL;
        if (!text && row->kind != FLAG_SWITCH && i + 1 < count && strncmp(words[i + 1], "--", 2) != 0)
            text = words[++i];
        if (!store(row, text, (char *)options + offset, owner, error))
            return blame(error, "%s", row->name);
    }
    return check_required(sections, options, error);
}

bool flags_parse_line(const flag_section *sections, const char *line, void *options, scope *owner,
                      clattn_error *error) {
    const size_t bytes = strlen(line) + 1;
    char *copy = scope_alloc(owner, bytes, 1, error);
    const char **words = copy ? scope_alloc(owner, bytes / 2, sizeof *words, error) : NULL;
    if (!words)
        return false;
    memcpy(copy, line, bytes);
    size_t count = 0;
    while (*(copy += strspn(copy, " "))) {
        const bool quoted = *copy == '\'';
        words[count++] = copy += quoted;
        copy += strcspn(copy, quoted ? "'" : " ");
        if (*copy)
            *copy++ = '\0';
    }
    return flags_parse(sections, count, words, options, owner, error);
}
