/* Repeatable test data. */
#ifndef CLATTN_CHECK_NOISE_H
#define CLATTN_CHECK_NOISE_H

#include "host/core/types.h"

/* Uniform in [-2, 2), from a linear congruential generator. */
static inline float next_noise(uint32_t *state) {
    *state = *state * 1664525U + 1013904223U;
    return (float)(*state >> 8) * 0x1p-22F - 2;
}

static inline void fill_with_noise(clattn_type type, void *elements, size_t count, uint32_t *state) {
    float batch[256]; /* whole blocks of any type */
    for (size_t done = 0; done < count; done += LENGTH_OF(batch)) {
        for (size_t n = 0; n < LENGTH_OF(batch); n++)
            batch[n] = next_noise(state);
        const size_t part = count - done < LENGTH_OF(batch) ? count - done : LENGTH_OF(batch);
        (void)clattn_from_floats(type, batch, part, (char *)elements + clattn_type_bytes(type, done), NULL);
    }
}

#endif
