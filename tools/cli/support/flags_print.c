#include "support/flags.h"

#include "system/system.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>

enum { HELP_COLUMN = 26 };

void flags_print_help(const flag_section *sections, FILE *file) {
    for (const flag_section *section = sections; section->flags; section++) {
        if (section->title)
            fprintf(file, "\n%s:\n", section->title);
        for (const flag *row = section->flags; row->name; row++) {
            const int width = fprintf(file, "  %s %s", row->name, row->value_name ? row->value_name : "");
            const bool fits = width <= HELP_COLUMN;
            fprintf(file, "%s%*s %s%s\n", fits ? "" : "\n", fits ? HELP_COLUMN - width : HELP_COLUMN, "",
                    row->help, row->required ? " (required)" : "");
        }
    }
}

static void spell_list(const int_list *list, FILE *file) {
    for (size_t first = 0, end = 0; first < list->count; first = end) {
        while (end < list->count && list->values[end] == list->values[first])
            end++;
        fprintf(file, "%c%d", first ? ',' : ' ', list->values[first]);
        if (end - first > 1)
            fprintf(file, "x%zu", end - first);
    }
}

/* The fewest that read back as the same float. */
static int digits_needed(float value) {
    int digits = FLT_DIG;
    for (char text[32]; digits < FLT_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtof(text, NULL) == value)
            break;
    }
    return digits;
}

/* Prints " --name value", or nothing if the flag is not set. */
static void spell(const flag *row, const void *field, FILE *file) {
    const char *const *text = field;
    const optional_int *number = field;
    const optional_real *real = field;
    const optional_bits *bits = field;
    const int_list *list = field;
    switch (row->kind) {
    case FLAG_SWITCH:
        if (*(const bool *)field)
            fprintf(file, " %s", row->name);
        break;
    case FLAG_TEXT:
        if (*text)
            fprintf(file, " %s '%s'", row->name, *text);
        break;
    case FLAG_INT:
        if (number->given)
            fprintf(file, " %s %d", row->name, number->value);
        break;
    case FLAG_CHOICE:
        if (number->given) {
            size_t length;
            const char *word = flag_choice_word(row, number->value, &length);
            fprintf(file, " %s %.*s", row->name, (int)length, word);
        }
        break;
    case FLAG_REAL:
        if (real->given)
            fprintf(file, " %s %.*g", row->name, digits_needed(real->value), real->value);
        break;
    case FLAG_BITS:
        if (bits->given)
            fprintf(file, " %s %" PRIu64, row->name, bits->value);
        break;
    case FLAG_LIST:
        if (list->count)
            fprintf(file, " %s", row->name);
        spell_list(list, file);
        break;
    }
}

const char *flags_spell(const flag_section *sections, const void *options, scope *owner,
                        clattn_error *error) {
    text_stream stream;
    char *line = NULL;
    if (text_stream_open(&stream)) {
        for (const flag_section *section = sections; section->flags; section++)
            for (const flag *row = section->flags; row->name; row++)
                spell(row, (const char *)options + section->offset + row->offset, stream.file);
        line = text_stream_close(&stream);
    }
    if (!line) {
        error_set(error, CLATTN_OUT_OF_MEMORY, "out of memory");
        return NULL;
    }
    return scope_defer(owner, free, line, error) ? line + (*line == ' ') : NULL;
}
