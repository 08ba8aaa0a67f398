/* How numbers are stored, worked out from each format's definition with no bit tricks. */
#ifndef ORACLE_FORMATS_H
#define ORACLE_FORMATS_H

#include <stddef.h>

typedef enum format {
    FORMAT_F32,
    FORMAT_F16,
    FORMAT_BF16,
    FORMAT_INT32,
    FORMAT_BYTE,
    FORMAT_F8, /* only K and V take this and the rest */
    FORMAT_Q8_0,
    FORMAT_Q4_0,
    FORMAT_Q4_1,
    FORMAT_Q5_0,
    FORMAT_Q5_1,
    FORMAT_IQ4_NL
} format;

/* These functions take single elements, which the formats with blocks do not have: see rows.h. */
size_t format_bytes(format f);

/* The largest finite value of a floating-point format. */
double format_largest(format f);

/* The nearest value that the format holds; ties go to even. */
double format_round(format f, double value);

void format_store(format f, double value, void *element);
double format_load(format f, const void *element);

#endif
