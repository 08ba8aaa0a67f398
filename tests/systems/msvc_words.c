/* Uses each word of the compiler's header, for a check that has no C library. */
#include "host/os/os.h"

PRINTF_LIKE(2) long use_words(const char text[AT_LEAST(8)], const char *format, ...);

long use_words(const char text[AT_LEAST(8)], const char *format, ...) {
    atomic_count count = 1;
    return atomic_add(&count, -1) + (long)cpuid_eax(1, 0) + *text + *format;
}
