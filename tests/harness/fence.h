/* Memory that ends at pages which cannot be read. A stray read whose value is thrown away spoils no result,
 * but here it crashes. */
#ifndef HARNESS_FENCE_H
#define HARNESS_FENCE_H

#include <stddef.h>

/* Its start is only as aligned as its size. */
void *fenced_copy(const void *bytes, size_t size);
void fenced_free(void *copy, size_t size);

#endif
