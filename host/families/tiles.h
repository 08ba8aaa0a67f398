/* A kernel's sizes, and their spelling: "rows=64 keys=32". Each reaches the kernel as TILE_<NAME>, and
 * cl/common/config.h says what it means. */
#ifndef CLATTN_FAMILIES_TILES_H
#define CLATTN_FAMILIES_TILES_H

#include "host/core/error.h"

typedef enum tile_size {
    TILE_ROWS,
    TILE_KEYS,
    TILE_ITEMS,
    TILE_LANES,
    TILE_VECTORS,
    TILE_BLOCK,
    TILE_PAIRS,
    TILE_ACROSS,
    TILE_DEPTH,
    TILE_LEVEL,
    TILE_VALUES,
    TILE_Q_LOCAL,
    TILE_K_LOCAL,
    TILE_V_LOCAL,
    TILE_SPLIT,
    TILE_TEAM,
    TILE_SIZE_COUNT
} tile_size;

typedef struct tiles {
    int size[TILE_SIZE_COUNT];
    unsigned used; /* bit n: the family has size n */
} tiles;

enum { TILES_TEXT_BYTES = 96 };

/* Sets the sizes that `text` names and keeps the others. Once any is set, no new name is accepted. */
clattn_status parse_tiles(const char *text, tiles *t, clattn_error *error);

/* For the optional sizes, which are not spelt while they have their defaults. Bit n of `sizes` is size n. */
void set_to_default(unsigned sizes, tiles *t);

void format_tiles(const tiles *t, char text[TILES_TEXT_BYTES]);

/* Appends " -DTILE_ROWS=64" and so on. */
void define_tiles(const tiles *t, char *options, size_t capacity);

/* `space` gives several values for each name: "rows=64,128 keys=32,64". Sets the sizes of its combination
 * number `index`, or returns false past the last. */
bool pick_tiles(const char *space, int index, tiles *t);

#endif
