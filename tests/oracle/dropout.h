/* Which weights dropout keeps. */
#ifndef ORACLE_DROPOUT_H
#define ORACLE_DROPOUT_H

#include <stdint.h>

typedef struct philox_words {
    uint32_t word[4];
} philox_words;

/* Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3". The low
 * half of `key` is its first word. */
philox_words oracle_philox(philox_words counter, uint64_t key);

/* What a pair's weight is multiplied by: 0, or 1 / (1 - chance). */
double oracle_dropout_factor(double chance, uint64_t seed, int b, int head, int query, int key);

#endif
