/* Repeatable test data. */
#ifndef CLATTN_CORE_NOISE_H
#define CLATTN_CORE_NOISE_H

#include "host/core/types.h"

/* Uniform in [-2, 2), from a linear congruential generator. */
static inline float next_noise(uint32_t *state) {
    *state = *state * 1664525U + 1013904223U;
    return (float)(*state >> 8) * 0x1p-22F - 2;
}

static inline void fill_with_noise(clattn_type type, void *elements, size_t count, uint32_t *state) {
    for (size_t n = 0; n < count; n++)
        set_element(type, elements, n, next_noise(state));
}

#endif
