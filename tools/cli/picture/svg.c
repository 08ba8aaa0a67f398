#include "picture/picture.h"

static void write_rectangle(FILE *file, int32_t x, int32_t y, int32_t width, int32_t height, int shade) {
    fprintf(file, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"#%06x\"/>\n", x, y, width,
            height, image_colour(shade));
}

/* One rectangle for each run of cells of one shade. */
static void write_row(FILE *file, const picture *mask, int32_t row) {
    for (int32_t begin = 0, end = 0; begin < mask->columns.cells; begin = end) {
        const int shade = picture_shade(mask, row, begin, IMAGE_FULL_SHADE);
        while (end < mask->columns.cells && picture_shade(mask, row, end, IMAGE_FULL_SHADE) == shade)
            end++;
        if (shade > 0)
            write_rectangle(file, begin, row, end - begin, 1, shade);
    }
}

void svg_write(FILE *file, const void *content) {
    const picture *mask = content;
    const int32_t width = mask->columns.cells, height = mask->rows.cells, zoom = image_zoom(mask);
    fprintf(file,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\" "
            "shape-rendering=\"crispEdges\">\n<title>",
            width * zoom, height * zoom, width, height);
    picture_print_summary(mask, file);
    fputs("</title>\n", file);
    write_rectangle(file, 0, 0, width, height, 0);
    for (int32_t row = 0; row < height; row++)
        write_row(file, mask, row);
    fputs("</svg>\n", file);
}
