/* A device selector means the same in any letter case. */
#include "fuzz/fuzz.h"

#include "host/runtime/select.h"

#include <ctype.h>

static const clattn_device_info devices[] = {
    {.name = "NVIDIA GeForce RTX 4090",
     .vendor = "NVIDIA Corporation",
     .platform = "NVIDIA CUDA",
     .kind = CLATTN_DISCRETE_GPU},
    {.name = "gfx1103", .vendor = "Advanced Micro Devices, Inc.", .kind = CLATTN_INTEGRATED_GPU},
    {.name = "pthread", .platform = "Portable Computing Language", .kind = CLATTN_CPU},
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    char *selector = as_text(bytes, size), *upper = as_text(bytes, size);
    for (char *c = upper; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    for (size_t n = 0; n < LENGTH_OF(devices); n++) {
        const bool matches = selector_matches(selector, n, &devices[n]);
        PROMISE(matches == selector_matches(upper, n, &devices[n]));
        if (strstr(devices[n].name, selector) &&
            !isdigit((unsigned char)*selector)) /* a small number is an index */
            PROMISE(matches);
    }
    free(selector);
    free(upper);
    return 0;
}
