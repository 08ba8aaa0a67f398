#include "harness/random.h"

#include <math.h>

/* SplitMix64, whose neighbouring seeds give unrelated streams. */
uint64_t random_bits(generator *g) {
    g->state += 0x9e3779b97f4a7c15U;
    uint64_t z = g->state;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31);
}

double random_real(generator *g, double low, double high) {
    return low + (high - low) * (double)(random_bits(g) >> 11) * 0x1p-53;
}

int random_int(generator *g, int low, int high) {
    return (int)floor(random_real(g, low, high + 1.0));
}

bool one_in(generator *g, int odds) {
    return random_int(g, 1, odds) == 1;
}
