#include "picture/picture.h"

uint32_t image_colour(int shade) {
    const uint32_t hidden = 0xeef1f5, visible = 0x1d4f91;
    /* The faintest shade stands well apart from hidden, so that a thin window shows in a long sequence. */
    const uint32_t faintest = 5, deepest = faintest + IMAGE_FULL_SHADE;
    const uint32_t depth = shade == 0 ? 0 : faintest + (uint32_t)shade;
    uint32_t colour = 0;
    for (int shift = 0; shift < 24; shift += 8) {
        const uint32_t blend =
            (deepest - depth) * (hidden >> shift & 0xff) + depth * (visible >> shift & 0xff);
        colour |= blend / deepest << shift;
    }
    return colour;
}

int32_t image_zoom(const picture *mask) {
    enum { PLEASANT_SIDE = 512 };
    const int32_t cells = mask->rows.cells > mask->columns.cells ? mask->rows.cells : mask->columns.cells;
    return cells < PLEASANT_SIDE ? PLEASANT_SIDE / cells : 1;
}
