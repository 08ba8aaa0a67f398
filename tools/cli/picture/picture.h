/* A mask as a grid of cells, queries downwards and key slots across. A cell is one pair, or a block of
 * them if the mask is larger than the grid. */
#ifndef CLI_PICTURE_H
#define CLI_PICTURE_H

#include "problem/problem.h"

#include <stdio.h>

enum { PICTURE_MAX_CELLS = 4096 };

typedef struct picture_axis {
    int32_t length; /* queries or keys */
    int32_t step;   /* how many of them a cell covers; the last cell may cover fewer */
    int32_t cells;
} picture_axis;

typedef struct picture {
    picture_axis rows, columns;
    uint64_t *counts;     /* [rows.cells][columns.cells] visible pairs */
    uint64_t pairs;       /* in all cells */
    int32_t fewest, most; /* keys that one query sees */
} picture;

/* One head of one sequence, in at most `max_cells` cells a side. */
bool picture_make(const problem *work, int32_t sequence, int32_t head, int32_t max_cells, picture *made,
                  scope *owner, clattn_error *error);

/* From 0, only if all of the cell's pairs are hidden, to `full`, only if all are visible. */
int picture_shade(const picture *mask, int32_t row, int32_t column, int full);

/* picture/text.c */

void picture_print_grid(const picture *mask, FILE *file);
void picture_print_summary(const picture *mask, FILE *file);

/* picture/image.c: what the image formats share. */

enum { IMAGE_FULL_SHADE = 15 };

/* As 0xRRGGBB. */
uint32_t image_colour(int shade);

/* The side of a cell in pixels. */
int32_t image_zoom(const picture *mask);

/* picture/svg.c and picture/png.c: these take a picture, and fit output.write. */

void svg_write(FILE *file, const void *content);
void png_write(FILE *file, const void *content);

#endif
