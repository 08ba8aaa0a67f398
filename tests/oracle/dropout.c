#include "oracle/dropout.h"

#include <math.h>

enum { ROUNDS = 10 };

philox_words oracle_philox(philox_words counter, uint64_t key) {
    for (uint32_t round = 0; round < ROUNDS; round++) {
        const uint32_t *w = counter.word;
        uint64_t first = UINT64_C(0xd2511f53) * w[0], second = UINT64_C(0xcd9e8d57) * w[2];
        uint32_t low_key = (uint32_t)key + round * 0x9e3779b9U;
        uint32_t high_key = (uint32_t)(key >> 32) + round * 0xbb67ae85U;
        counter = (philox_words){{(uint32_t)(second >> 32) ^ w[1] ^ low_key, (uint32_t)second,
                                  (uint32_t)(first >> 32) ^ w[3] ^ high_key, (uint32_t)first}};
    }
    return counter;
}

double oracle_dropout_factor(double chance, uint64_t seed, int b, int head, int query, int key) {
    if (chance == 0)
        return 1;
    philox_words drawn = oracle_philox((philox_words){{key / 4, query, head, b}}, seed);
    return drawn.word[key % 4] < floor(chance * 0x1p32) ? 0 : 1 / (1 - chance);
}
