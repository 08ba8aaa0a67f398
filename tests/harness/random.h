/* Seeded numbers, the same on every machine. */
#ifndef HARNESS_RANDOM_H
#define HARNESS_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

typedef struct generator {
    uint64_t state; /* starts as the seed */
} generator;

uint64_t random_bits(generator *g);

double random_real(generator *g, double low, double high);

/* From `low` to `high`, both included. */
int random_int(generator *g, int low, int high);

bool one_in(generator *g, int odds);

#endif
