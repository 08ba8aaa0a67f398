/* Each fuzz_NAME.c gives one parser arbitrary bytes, and aborts if it breaks a promise. libFuzzer drives it
 * in the CI stage `fuzz`. The tests replay inputs/NAME, which holds the seeds and every input that ever found
 * a fault. */
#ifndef FUZZ_H
#define FUZZ_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#define PROMISE(condition)                                                                                   \
    do {                                                                                                     \
        if (!(condition)) {                                                                                  \
            fprintf(stderr, "%s:%d: false: %s\n", __FILE__, __LINE__, #condition);                           \
            abort();                                                                                         \
        }                                                                                                    \
    } while (0)

/* With a zero after the bytes, and no room to spare. The caller frees it. */
static inline char *as_text(const uint8_t *bytes, size_t size) {
    char *text = calloc(size + 1, 1);
    PROMISE(text);
    return memcpy(text, bytes, size);
}

#endif
