#include "tools/offline/print.h"

#include <stdio.h>

#include "host/core/text.h"

bool print_recipe(const recipe *r) {
    char text[TILES_TEXT_BYTES];
    format_tiles(&r->tiles, text);
    char kernels[256] = "";
    for (int role = 0; role < KERNEL_ROLE_COUNT; role++)
        if (r->kernels[role])
            append_text(kernels, sizeof kernels, " %s", r->kernels[role]);
    return printf("%s\n%s\n%d\n%s\n%s\n%s", r->name, text, r->items, kernels, r->options, r->source) >= 0;
}
