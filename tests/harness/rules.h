/* The oracle's mask rules as the library's arguments, as text, and in every combination. */
#ifndef HARNESS_RULES_H
#define HARNESS_RULES_H

#include "oracle/mask.h"

#include <clattn/clattn.h>

/* Sets the scalar mask arguments. They may then point to `distances`. */
void rules_to_args(const mask_rules *rules, clattn_args *args, clattn_distances *distances);

/* For a failure's report. */
void rules_print(const mask_rules *rules);
void sequence_print(const sequence *s);

typedef struct choices {
    int count;
    int32_t values[8];
} choices;

#define CHOICES(...)                                                                                         \
    {                                                                                                        \
        (int)(sizeof(int32_t[]){__VA_ARGS__} / sizeof(int32_t)), {                                           \
            __VA_ARGS__                                                                                      \
        }                                                                                                    \
    }

/* The values that each option takes. Causal and the alignment take both of theirs, and every window is an
 * alternative to every pair of distances. */
typedef struct rule_grid {
    choices q_offset, window, distance, prefix, keep_first, chunk;
} rule_grid;

/* Gives combination number `index`, or returns false if there are not that many. */
bool rule_grid_at(const rule_grid *grid, int index, mask_rules *rules);

#endif
