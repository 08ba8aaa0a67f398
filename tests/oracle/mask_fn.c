#include "oracle/mask_fn.h"

#include <math.h>

bool oracle_mask_fn(const double *aux, int b, int head, int query, int64_t position, int key) {
    if (aux[0] == ALLOW_ALL)
        return true;
    if (aux[0] == STRIPES)
        return (b + 2 * head + 3 * query + 5 * position + 7 * key) % (int)aux[1] != 0;
    const double *documents = aux + 2;
    return documents[key] == documents[(int)fmin(fmax((double)position, 0), aux[1] - 1)];
}
