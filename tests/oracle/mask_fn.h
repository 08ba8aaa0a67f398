/* The tests' one programmable mask, as an expression and as C. Each expression would be a kernel to compile,
 * so the first entry of aux chooses what this one does. */
#ifndef ORACLE_MASK_FN_H
#define ORACLE_MASK_FN_H

#include <stdbool.h>
#include <stdint.h>

typedef enum mask_fn_mode {
    ALLOW_ALL = 0,
    STRIPES = 1,  /* then a period. Every variable moves the stripes in its own way */
    DOCUMENTS = 2 /* then a count of positions, and the document of each */
} mask_fn_mode;

#define STEERED_MASK_FN                                                                                      \
    "aux[0] == 0 || (aux[0] == 1 ? (b + 2 * h + 3 * i + 5 * p + 7 * j) % aux[1] != 0"                        \
    " : aux[2 + j] == aux[2 + clamp(p, 0, aux[1] - 1)])"

bool oracle_mask_fn(const double *aux, int b, int head, int query, int64_t position, int key);

#endif
