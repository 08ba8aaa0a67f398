#include "picture/picture.h"

#include "support/format.h"

#include <inttypes.h>

static const char shades[] = ".-+*#";

void picture_print_grid(const picture *mask, FILE *file) {
    const int label_width = snprintf(NULL, 0, "%d", (mask->rows.cells - 1) * mask->rows.step);
    const uint64_t *count = mask->counts;
    for (int32_t row = 0; row < mask->rows.cells; row++) {
        fprintf(file, "%*d ", label_width + 2, row * mask->rows.step);
        uint64_t pairs = 0;
        for (int32_t column = 0; column < mask->columns.cells; column++) {
            fprintf(file, " %c", shades[picture_shade(mask, row, column, sizeof shades - 2)]);
            pairs += *count++;
        }
        if (mask->rows.step == 1)
            fprintf(file, "  %" PRIu64, pairs);
        fputc('\n', file);
    }
    if (mask->rows.step > 1 || mask->columns.step > 1)
        fprintf(file, "A cell is %d x %d pairs: # all visible, * + - fewer and fewer, . none.\n",
                mask->rows.step, mask->columns.step);
}

void picture_print_summary(const picture *mask, FILE *file) {
    const double all = (double)mask->rows.length * mask->columns.length;
    fprintf(file, "%s of %d x %d pairs are visible (%.3g%%). Keys per query: %d",
            format_count(mask->pairs).text, mask->rows.length, mask->columns.length,
            100 * (double)mask->pairs / all, mask->fewest);
    if (mask->most > mask->fewest)
        fprintf(file, " to %d", mask->most);
    fputs(".\n", file);
}
