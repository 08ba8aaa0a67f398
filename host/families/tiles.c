#include "host/families/tiles.h"

#include <string.h>

#include "host/core/text.h"

enum { LARGEST_SIZE = 4096 };

static const struct {
    const char *name, *macro;
} names[TILE_SIZE_COUNT] = {
    [TILE_ROWS] = {"rows", "ROWS"},          [TILE_KEYS] = {"keys", "KEYS"},
    [TILE_ITEMS] = {"items", "ITEMS"},       [TILE_LANES] = {"lanes", "LANES"},
    [TILE_VECTORS] = {"vectors", "VECTORS"}, [TILE_BLOCK] = {"block", "BLOCK"},
    [TILE_ACROSS] = {"across", "ACROSS"},    [TILE_DEPTH] = {"depth", "DEPTH"},
    [TILE_VALUES] = {"values", "VALUES"},    [TILE_Q_LOCAL] = {"q_local", "Q_LOCAL"},
    [TILE_SPLIT] = {"split", "SPLIT"},       [TILE_PAIRS] = {"pairs", "PAIRS"},
    [TILE_LEVEL] = {"level", "LEVEL"},       [TILE_V_LOCAL] = {"v_local", "V_LOCAL"},
    [TILE_TEAM] = {"team", "TEAM"},          [TILE_K_LOCAL] = {"k_local", "K_LOCAL"},
};

static const tiles defaults = {.size = {[TILE_TEAM] = 1, [TILE_K_LOCAL] = 0},
                               .used = 1U << TILE_TEAM | 1U << TILE_K_LOCAL};

static bool uses(const tiles *t, int size) {
    return t->used >> size & 1;
}

/* Moves past "name=" and returns that size, or returns -1. */
static int read_name(const char **text) {
    const size_t length = strcspn(*text, "= \t,");
    const char *equals = *text + length + strspn(*text + length, " \t");
    for (int n = 0; *equals == '=' && n < TILE_SIZE_COUNT; n++) {
        if (strlen(names[n].name) == length && starts_with(*text, names[n].name)) {
            *text = equals + 1 + strspn(equals + 1, " \t");
            return n;
        }
    }
    return -1;
}

static const char separators[] = " \t,";

static clattn_status refuse_name(const char *item, const tiles *t, clattn_error *error) {
    char known[TILES_TEXT_BYTES] = "";
    for (int n = 0; n < TILE_SIZE_COUNT; n++)
        if (uses(t, n))
            append_text(known, sizeof known, "%s%s", *known ? ", " : "", names[n].name);
    return INVALID(error, "tiles has '%.*s', which is none of this kernel's sizes: %s",
                   (int)strcspn(item, separators), item, known);
}

clattn_status parse_tiles(const char *text, tiles *t, clattn_error *error) {
    tiles parsed = *t;
    for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
        const char *item = text;
        const int n = read_name(&text);
        if (n < 0 || (t->used && !uses(t, n)))
            return refuse_name(item, t, error);
        const bool is_switch = n == TILE_Q_LOCAL || n == TILE_K_LOCAL || n == TILE_V_LOCAL || n == TILE_PAIRS;
        const int least = is_switch ? 0 : 1, most = is_switch ? 1 : LARGEST_SIZE;
        int *size = &parsed.size[n];
        if (!read_count(&text, size) || (*text && !strchr(separators, *text)) || *size < least ||
            *size > most)
            return INVALID(error, "tiles needs %s to be a whole number from %d to %d", names[n].name, least,
                           most);
        parsed.used |= 1U << n;
    }
    *t = parsed;
    return CLATTN_OK;
}

void set_to_default(unsigned sizes, tiles *t) {
    t->used |= sizes;
    for (int n = 0; n < TILE_SIZE_COUNT; n++)
        t->size[n] = sizes >> n & 1 ? defaults.size[n] : t->size[n];
}

void format_tiles(const tiles *t, char text[TILES_TEXT_BYTES]) {
    *text = 0;
    for (int n = 0; n < TILE_SIZE_COUNT; n++)
        if (uses(t, n) && !(uses(&defaults, n) && t->size[n] == defaults.size[n]))
            append_text(text, TILES_TEXT_BYTES, "%s%s=%d", *text ? " " : "", names[n].name, t->size[n]);
}

void define_tiles(const tiles *t, char *options, size_t capacity) {
    for (int n = 0; n < TILE_SIZE_COUNT; n++)
        if (uses(t, n))
            append_text(options, capacity, " -DTILE_%s=%d", names[n].macro, t->size[n]);
}

bool pick_tiles(const char *space, int index, tiles *t) {
    for (int n = read_name(&space); n >= 0; n = read_name(&space)) {
        int values[16], count = 0;
        while (count < (int)LENGTH_OF(values) && read_count(&space, &values[count])) {
            count++;
            space += *space == ',';
        }
        if (count == 0)
            return false;
        t->size[n] = values[index % count];
        index /= count;
        space += strspn(space, " ");
    }
    return index == 0;
}
